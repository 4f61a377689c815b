package local

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/shim/protocol"
)

// source is a ConfigMap or a Secret that a pod refers to.
type source struct {
	kind, name string
	optional   *bool
}

func (r *Runner) data(from source) (map[string]string, error) {
	data := map[string]string{}
	switch configMap, secret := r.configMap(from.name), r.secret(from.name); {
	case from.kind == "ConfigMap" && configMap != nil:
		maps.Copy(data, configMap.Data)
		for key, value := range configMap.BinaryData {
			data[key] = string(value)
		}
	case from.kind == "Secret" && secret != nil:
		for key, value := range secret.Data {
			data[key] = string(value)
		}
	case !from.isOptional():
		return nil, fmt.Errorf(
			"the local runner has no %s %q; put it in the file that is run, or in one given by --local-objects",
			from.kind,
			from.name,
		)
	}
	return data, nil
}

func (s source) isOptional() bool { return s.optional != nil && *s.optional }

func (r *Runner) value(from source, key string) (value string, found bool, err error) {
	data, err := r.data(from)
	value, found = data[key]
	if err == nil && !found && !from.isOptional() {
		err = fmt.Errorf("%s %q has no key %q", from.kind, from.name, key)
	}
	return value, found, err
}

var subscripted = regexp.MustCompile(`^metadata\.(labels|annotations)\['(.*)'\]$`)

func fieldOf(p *corev1.Pod, ref *corev1.ObjectFieldSelector) (string, error) {
	if ref == nil {
		return "", errors.New("the local runner cannot honour resourceFieldRef")
	}
	if match := subscripted.FindStringSubmatch(ref.FieldPath); match != nil {
		return map[string]map[string]string{"labels": p.Labels, "annotations": p.Annotations}[match[1]][match[2]], nil
	}
	value, known := map[string]string{
		"metadata.name": p.Name, "metadata.namespace": p.Namespace, "metadata.uid": string(p.UID),
		"spec.nodeName": p.Spec.NodeName, "status.podIP": podIP, "status.hostIP": podIP,
	}[ref.FieldPath]
	if !known {
		return "", fmt.Errorf("the local runner cannot honour the fieldPath %s", ref.FieldPath)
	}
	return value, nil
}

func (r *Runner) environment(p *corev1.Pod, container corev1.Container) (map[string]string, error) {
	environment := map[string]string{"PATH": searchPath, "HOME": "/root", "HOSTNAME": p.Name}
	for _, from := range container.EnvFrom {
		var data map[string]string
		var err error
		if ref := from.ConfigMapRef; ref != nil {
			data, err = r.data(source{"ConfigMap", ref.Name, ref.Optional})
		} else if ref := from.SecretRef; ref != nil {
			data, err = r.data(source{"Secret", ref.Name, ref.Optional})
		}
		if err != nil {
			return nil, err
		}
		for key, value := range data {
			environment[from.Prefix+key] = value
		}
	}
	for _, variable := range container.Env {
		value, found, err := protocol.Expand(variable.Value, environment), true, error(nil)
		switch from := cmp.Or(variable.ValueFrom, &corev1.EnvVarSource{}); {
		case from.ConfigMapKeyRef != nil:
			value, found, err = r.value(source{"ConfigMap", from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional},
				from.ConfigMapKeyRef.Key)
		case from.SecretKeyRef != nil:
			value, found, err = r.value(source{"Secret", from.SecretKeyRef.Name, from.SecretKeyRef.Optional},
				from.SecretKeyRef.Key)
		case from.FieldRef != nil:
			value, err = fieldOf(p, from.FieldRef)
		}
		if err != nil {
			return nil, fmt.Errorf("env %s: %w", variable.Name, err)
		}
		if found {
			environment[variable.Name] = value
		}
	}
	return environment, nil
}

type volumeFile struct {
	path, content string
	mode          *int32
}

// writeVolume makes a volume's folder. One of a kind that the user said to do without is left empty.
func (r *Runner) writeVolume(p *corev1.Pod, volume corev1.Volume, path string) error {
	files, err := r.volumeFiles(p, volume)
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return err
	}
	for _, file := range files {
		mode := os.FileMode(*cmp.Or(file.mode, new(int32(0o644)))) & os.ModePerm
		err = errors.Join(err, root.MkdirAll(filepath.Dir(file.path), 0o755),
			root.WriteFile(file.path, []byte(file.content), mode))
	}
	return errors.Join(err, root.Close())
}

func (r *Runner) volumeFiles(p *corev1.Pod, volume corev1.Volume) (files []volumeFile, err error) {
	switch {
	case volume.ConfigMap != nil:
		return r.keyFiles(source{"ConfigMap", volume.ConfigMap.Name, volume.ConfigMap.Optional}, volume.ConfigMap.Items,
			volume.ConfigMap.DefaultMode)
	case volume.Secret != nil:
		return r.keyFiles(source{"Secret", volume.Secret.SecretName, volume.Secret.Optional}, volume.Secret.Items,
			volume.Secret.DefaultMode)
	case volume.DownwardAPI != nil:
		return fieldFiles(p, volume.DownwardAPI.Items, volume.DownwardAPI.DefaultMode)
	case volume.Projected != nil:
		return r.projectedFiles(p, volume.Projected)
	}
	return nil, nil
}

func (r *Runner) projectedFiles(p *corev1.Pod, volume *corev1.ProjectedVolumeSource) (files []volumeFile, err error) {
	for _, from := range volume.Sources {
		var more []volumeFile
		switch {
		case from.ConfigMap != nil:
			more, err = r.keyFiles(source{"ConfigMap", from.ConfigMap.Name, from.ConfigMap.Optional},
				from.ConfigMap.Items, volume.DefaultMode)
		case from.Secret != nil:
			more, err = r.keyFiles(source{"Secret", from.Secret.Name, from.Secret.Optional}, from.Secret.Items,
				volume.DefaultMode)
		case from.DownwardAPI != nil:
			more, err = fieldFiles(p, from.DownwardAPI.Items, volume.DefaultMode)
		}
		files = append(files, more...)
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

func fieldFiles(p *corev1.Pod, items []corev1.DownwardAPIVolumeFile, mode *int32) (files []volumeFile, err error) {
	for _, item := range items {
		content, err := fieldOf(p, item.FieldRef)
		if err != nil {
			return nil, err
		}
		files = append(files, volumeFile{item.Path, content, cmp.Or(item.Mode, mode)})
	}
	return files, nil
}

func (r *Runner) keyFiles(from source, items []corev1.KeyToPath, mode *int32) (files []volumeFile, err error) {
	for _, item := range items {
		content, found, err := r.value(from, item.Key)
		if err != nil {
			return nil, err
		} else if found {
			files = append(files, volumeFile{item.Path, content, cmp.Or(item.Mode, mode)})
		}
	}
	if len(items) > 0 {
		return files, nil
	}
	data, err := r.data(from)
	for key, content := range data {
		files = append(files, volumeFile{key, content, mode})
	}
	return files, err
}
