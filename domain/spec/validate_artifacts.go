package spec

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/events"
)

// refuse reports those of the named fields that the artifact has.
func (a *Artifact) refuse(faults *Faults, at *field.Path, why string, names ...string) {
	for _, name := range names {
		if isSet(a, name) {
			faults.add(at.Child(name), "%s", why)
		}
	}
}

// checkArtifacts checks what every list of artifacts has in common, and hands each to check.
func (v *validator) checkArtifacts(artifacts []Artifact, owner *field.Path, check func(*Artifact, *field.Path)) {
	names := nameSet{pattern: parameterName}
	for i := range artifacts {
		artifact, at := &artifacts[i], owner.Child("artifacts").Index(i)
		names.add(&v.faults, at.Child("name"), artifact.Name)
		v.failures().addArchive(artifact.Archive, at.Child("archive"))
		if slices.Contains(strings.Split(artifact.SubPath, "/"), "..") {
			v.faults.add(at.Child("subPath"), "must not lead out of the artifact")
		}
		v.warnings.addOutrankedKey(artifact.Location, at)
		check(artifact, at)
	}
}

// addReadLocation lets the address of an optional artifact be empty, which is how a generated manifest leaves it out.
func (f *Faults) addReadLocation(artifact *Artifact, at *field.Path) {
	if !artifact.Optional || !artifact.NamesNothing() {
		f.addLocation(artifact.Location, at)
	}
}

func checkArtifactPath(faults *Faults, artifact *Artifact, at *field.Path) {
	switch place := path.Clean(artifact.Path); {
	case artifact.Path == "":
		faults.add(at.Child("path"), "is required")
	case place == "/" || place == ".." || strings.HasPrefix(place, "../"):
		faults.add(at.Child("path"), "%q is not a place for an artifact", expression.Abbreviate(artifact.Path))
	}
}

func (v *validator) checkOutputArtifacts(r *Routine, outputs *field.Path, caller *visibility) {
	v.checkArtifacts(r.Outputs.Artifacts, outputs, func(output *Artifact, at *field.Path) {
		v.failures().addLocation(output.Location, at)
		checkGlobalName(&v.faults, output.GlobalName, at)
		if !r.RunsPod() {
			output.refuse(&v.faults, at, "is only for the template whose pod saves the artifact", "path")
			v.checkArtifactSource(output, at, &visibility{routine: r, outer: caller})
			return
		}
		checkArtifactPath(&v.faults, output, at)
		output.refuse(v.failures(), at, "can only be read, so it is not for outputs", "git", "raw")
		if output.ArtifactGC != nil {
			checkArtifactGC(&v.faults, output.ArtifactGC, at.Child("artifactGC"))
		}
	})
}

// checkArtifactArguments checks those of the place that sees is or, if that is nil, the workflow's.
func (v *validator) checkArtifactArguments(arguments Parameters, owner *field.Path, sees *visibility) {
	v.checkArtifacts(arguments.Artifacts, owner, func(argument *Artifact, at *field.Path) {
		warnOfIdle(&v.warnings, argument, at, "it is for outputs", "artifactGC", "globalName", "archiveLogs")
		warnOfIdle(&v.warnings, argument, at, "it is for the input that takes the artifact", "path", "mode", "recurseMode")
		if sees != nil && (argument.From != "" || argument.FromExpression != "") {
			warnOfIdle(&v.warnings, argument, at, "the artifact stays where it was saved", stores...)
		} else {
			v.failures().addReadLocation(argument, at)
		}
		if sees != nil {
			v.checkArtifactSource(argument, at, sees)
			return
		}
		argument.refuse(&v.faults, at, "is not for a workflow's argument, which needs a location", "from", "fromExpression")
		if argument.Declared().IsZero() && !argument.Optional {
			var missing Faults
			missing.add(at, "%q needs a location or a key", argument.Name)
			v.awaitSubmitter(missing)
		}
	})
}

var artifactVariable = regexp.MustCompile(`^((steps|tasks)\.[^.]+\.outputs|workflow\.outputs|inputs)\.artifacts\.[^.]+$`)

// checkArtifactSource checks an artifact that is handed on.
func (v *validator) checkArtifactSource(artifact *Artifact, at *field.Path, sees *visibility) {
	switch from := strings.TrimSpace(artifact.From); {
	case from != "" && artifact.FromExpression != "":
		v.faults.add(at, "cannot have both from and fromExpression")
	case from == "" && artifact.FromExpression == "" && artifact.Declared().IsZero():
		if artifact.Optional {
			v.warnings.addIdle(at, "it has neither from, fromExpression nor a location")
		} else {
			v.failures().add(at, "needs one of from, fromExpression and a location")
		}
	case artifact.FromExpression != "":
		v.failures().addExpression(at.Child("fromExpression"), artifact.FromExpression)
	case from == "" || expression.HasTags(from):
	case !artifactVariable.MatchString(from):
		v.failures().add(at.Child("from"), "%q is not an artifact such as {{steps.NAME.outputs.artifacts.NAME}}",
			expression.Abbreviate(from))
	default:
		v.checkTag(at.Child("from"), expression.Tag{Text: from}, sees)
	}
}

func checkArtifactGC(faults *Faults, gc *ArtifactGC, at *field.Path) {
	faults.addTaggedChoice(at.Child("strategy"), gc.Strategy, OnWorkflowCompletion, OnWorkflowDeletion, Never)
}

func checkArchiveLocation(failures *Faults, location *Location, at *field.Path) {
	if location != nil {
		failures.addLocation(*location, at)
		(&Artifact{Location: *location}).refuse(failures, at, "can only be read, so it is not for outputs", "git", "raw")
	}
}

func (f *Faults) addArchive(archive *events.Archive, at *field.Path) {
	if archive == nil {
		return
	}
	if countSet(archive.Tar != nil, archive.Zip != nil, archive.None != nil) > 1 {
		f.add(at, "can have only one of tar, zip and none")
	}
	if tar := archive.Tar; tar != nil && tar.CompressionLevel != nil &&
		(*tar.CompressionLevel < -2 || *tar.CompressionLevel > 9) {
		f.add(at.Child("tar", "compressionLevel"), "must be from -2 to 9")
	}
}

func (f *Faults) addLocation(location Location, at *field.Path) {
	if location.Declared().IsAmbiguous() {
		f.add(at, "can have only one of %s", strings.Join(stores, ", "))
	}
	f.addBucket(location, at)
	if location.HTTP != nil {
		f.addURL(at.Child("http", "url"), location.HTTP.URL)
	}
	if git := location.Git; git != nil {
		f.addRequired(at.Child("git", "repo"), git.Repo)
		atLeast(f, at.Child("git", "depth"), &git.Depth, 0)
		if git.SingleBranch && git.Branch == "" {
			f.add(at.Child("git", "branch"), "is required with singleBranch")
		}
	}
	f.addSecrets(at, location.Declared().Secrets()...)
}

func (f *Faults) addSecrets(at *field.Path, secrets ...*events.SecretKey) {
	if slices.ContainsFunc(secrets, func(secret *events.SecretKey) bool { return secret.Name == "" || secret.Key == "" }) {
		f.add(at, "each secret needs a name and a key")
	}
}

// ReadRepository reads and checks a repository, as YAML or JSON. An invalid one gives Faults.
func ReadRepository(text []byte) (Repository, error) {
	var repository Repository
	document, err := readDocument(text)
	if err != nil {
		return repository, err
	}
	if err := document.DecodeManifest(&repository).Err(); err != nil {
		return repository, err
	}
	var faults Faults
	faults.addRepository(repository.RepositoryStore)
	return repository, faults.Err()
}
