"""Small manifests for tests."""


def manifest(api_version, kind, name, annotations=None, **content):
    metadata = {"name": name, **({"annotations": annotations} if annotations else {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **content}


def config_map(name, annotations=None, **data):
    return manifest("v1", "ConfigMap", name, annotations, data=data or {"key": "value"})


def secret(name, annotations=None, **data):
    return manifest("v1", "Secret", name, annotations, stringData=data)


def service(name, annotations=None, port=80, **spec):
    spec = {"selector": {"app": name}, "ports": [{"name": "http", "port": port}], **spec}
    return manifest("v1", "Service", name, annotations, spec=spec)


def deployment(name, annotations=None, image="images.example.test/web:1", env=None, **spec):
    container = {"name": "main", "image": image, **({"env": env} if env else {})}
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template, **spec}
    return manifest("apps/v1", "Deployment", name, annotations, spec=spec)
