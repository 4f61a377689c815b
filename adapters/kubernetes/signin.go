package kubernetes

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/wakeline/wakeline/access"
)

const (
	annotationRule       = "workflows.argoproj.io/rbac-rule"
	annotationPrecedence = annotationRule + "-precedence"
)

// ArgoSignIn reads what Argo's single sign-on keeps in its namespace.
type ArgoSignIn struct {
	core      coreclient.CoreV1Interface
	namespace string
}

// NewArgoSignIn makes no call yet.
func NewArgoSignIn(config *rest.Config, namespace string) (*ArgoSignIn, error) {
	core, err := coreclient.NewForConfig(config)
	return &ArgoSignIn{core: core, namespace: namespace}, err
}

// Secret gives a key's value, without the line break that a file leaves in it.
func (a *ArgoSignIn) Secret(ctx context.Context, selector corev1.SecretKeySelector) (string, error) {
	secret, err := a.core.Secrets(a.namespace).Get(ctx, selector.Name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	value := strings.TrimSpace(string(secret.Data[selector.Key]))
	if value == "" {
		return "", fmt.Errorf("the Secret %s/%s has no key %q", a.namespace, selector.Name, selector.Key)
	}
	return value, nil
}

// AccountRules gives those of the service accounts that have one.
func (a *ArgoSignIn) AccountRules(ctx context.Context) (rules []access.AccountRule, _ error) {
	accounts, err := a.core.ServiceAccounts(a.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("read the rbac-rules of service accounts: %w", err)
	}
	for _, account := range accounts.Items {
		if rule, hasRule := account.Annotations[annotationRule]; hasRule {
			precedence, _ := strconv.Atoi(account.Annotations[annotationPrecedence]) // What is no number is 0, as under Argo.
			rules = append(rules, access.AccountRule{Account: a.namespace + "/" + account.Name, Expression: rule, Precedence: precedence})
		}
	}
	return rules, nil
}
