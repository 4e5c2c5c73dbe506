# The five services, on stores that you bring. docs/kubernetes.md lists the Secrets to create first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: seckill

images:
  - {name: seckill, newName: registry.example/seckill, newTag: 0.1.1}

resources:
  - namespace.yaml
  - network.yaml
  - services/gateway.yaml
  - services/order.yaml
  - services/stock.yaml
  - services/coupon.yaml
  - services/notify.yaml
  - prescale

# Its name carries a hash, so a changed setting rolls the pods.
configMapGenerator:
  - {name: seckill, envs: [settings.env]}

# What the five have in common.
patches:
  - {path: patches/deployment.yaml, target: {kind: Deployment}}
  - {path: patches/autoscaler.yaml, target: {kind: HorizontalPodAutoscaler}}

labels:
  - pairs: {app.kubernetes.io/part-of: seckill}
