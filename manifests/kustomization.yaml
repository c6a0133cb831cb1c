# Generated from manifests/chart by scripts/render-manifests. Do not edit.
# An overlay may change the image, but not the namespace: that is also written inside the hooks'
# conditions and the webhook's flags, which kustomize does not rewrite.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - install.yaml
