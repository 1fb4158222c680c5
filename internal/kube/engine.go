// Package kube runs sandbox specs as pods of a Kubernetes cluster. No Kubernetes type leaves it,
// and it knows nothing of dbt. pod.go has the hardening, and the job image's dbtbox_worker/pod has
// the programs that it runs.
package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/dbtbox/dbtbox/images"
	"github.com/dbtbox/dbtbox/internal/enginekit"
	"github.com/dbtbox/dbtbox/sandbox"
)

// requestTimeout bounds the calls that must finish though the job is cancelled.
const requestTimeout = 15 * time.Second

// Variables are those of the environment that choose a cluster.
var Variables = []string{clientcmd.RecommendedConfigPathEnvVar}

// silenceClient discards client-go's log, which reports the end of every stream as an error.
var silenceClient = sync.OnceFunc(func() { klog.SetSlogLogger(slog.New(slog.DiscardHandler)) })

// Options are the operator's say in pods.
type Options struct {
	// Namespace is the kubeconfig's, or this pod's own, if it is "".
	Namespace      string
	ServiceAccount string
	// RequestCPUs and RequestMemory are what the scheduler reserves for a job.
	RequestCPUs   float64
	RequestMemory int64
	// ScheduleTimeout is how long a pod may wait for a node.
	ScheduleTimeout time.Duration
}

// An Engine is a client of one namespace.
type Engine struct {
	opts    Options
	config  *rest.Config
	client  *rest.RESTClient
	params  runtime.ParameterCodec
	tickets *enginekit.Tickets
}

// Connect returns a client for the cluster that kubectl would use, or else the one that we run in.
// It succeeds while the cluster is down.
func Connect(opts Options) (*Engine, error) {
	silenceClient()
	chosen := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{})
	config, err := chosen.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("engine.kind is kubernetes, but no cluster is named: set KUBECONFIG, or run in a pod that has a service account's token")
	} else if err != nil {
		return nil, fmt.Errorf("the kubeconfig: %w", err)
	}
	usual, _, err := chosen.Namespace()
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig: %w", err)
	}
	opts.Namespace = cmp.Or(opts.Namespace, usual)

	// The whole clientset would add every kind of object to each command's size and start.
	scheme := runtime.NewScheme()
	if err := core.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config.GroupVersion, config.APIPath = &core.SchemeGroupVersion, "/api"
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.ContentType, config.UserAgent = runtime.ContentTypeProtobuf, "dbtbox"
	config.QPS = -1 // limits.jobs and the pool bound the rate
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig: %w", err)
	}
	return &Engine{opts: opts, config: config, client: client, params: runtime.NewParameterCodec(scheme), tickets: enginekit.NewTickets()}, nil
}

// Describe says, for a person, what the cluster is. It fails if we may not list its pods.
func (e *Engine) Describe(ctx context.Context) (string, error) {
	var info version.Info
	data, err := e.client.Get().AbsPath("/version").SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	if err == nil {
		_, err = e.list(ctx, meta.ListOptions{Limit: 1})
	}
	if err == nil {
		err = json.Unmarshal(data, &info)
	}
	if err != nil {
		return "", e.explain(err)
	}
	return fmt.Sprintf("Kubernetes %s at %s, in the namespace %s", info.GitVersion, e.config.Host, e.opts.Namespace), nil
}

// Build implements runner.Engine. It is never asked to, since a node pulls what it lacks.
func (*Engine) Build(context.Context, images.Recipe, func(string)) error {
	return fmt.Errorf("a cluster builds no image: %w", errors.ErrUnsupported)
}

// Sweep removes the realm's pods whose owners are dead, and those that e has given up on.
func (e *Engine) Sweep(ctx context.Context, realm string, alive func(owner string) bool) error {
	found, err := e.list(ctx, meta.ListOptions{LabelSelector: enginekit.RealmLabel + "=" + realm})
	if err != nil {
		return fmt.Errorf("%w: %w", sandbox.ErrUnavailable, err)
	}
	for _, pod := range found.Items {
		if e.tickets.Abandoned(pod.Labels, alive) {
			err = errors.Join(err, e.remove(ctx, pod.Name))
		}
	}
	return err
}

func (e *Engine) pods(verb string) *rest.Request {
	return e.client.Verb(verb).Namespace(e.opts.Namespace).Resource("pods")
}

func (e *Engine) list(ctx context.Context, opts meta.ListOptions) (*core.PodList, error) {
	found := new(core.PodList)
	return found, e.pods("GET").VersionedParams(&opts, e.params).Do(ctx).Into(found)
}

// remove frees a pod's quota at once. Its programs have ended with their streams.
func (e *Engine) remove(ctx context.Context, name string) error {
	err := e.pods("DELETE").Name(name).Body(meta.NewDeleteOptions(0)).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
