"""The `import_path` of a Serve config: `keenwatch.serving.builder:build`."""

from typing import Any

import ray
from ray import serve

from keenwatch.config.settings import node_settings
from keenwatch.coordinator.data_folder import prepared
from keenwatch.core.errors import InputError
from keenwatch.delivery.notify.sender import check_addresses
from keenwatch.serving.deployments import application
from keenwatch.serving.plan import Plan
from keenwatch.serving.ports import PublicPorts
from keenwatch.serving.proxy import check_proxies
from keenwatch.stages.building import loader

# Serve logs a config's `args`, and its proxies never see them.
_NOT_IN_ARGS = {"token", "host", "tls", "database", "evidence", "cameras", "notify", "webhooks", "mqtt", "reviewer"}


def build(args: dict[str, Any]) -> serve.Application:
    """`args` are settings. They come before the node's `KEENWATCH_*` variables and config file."""
    if misplaced := sorted(_NOT_IN_ARGS & args.keys()):
        raise InputError(f"{', '.join(misplaced)}: not in `args`, but in each node's KEENWATCH_ variables or config")
    if not ray.is_initialized():
        raise InputError("give `serve run` a config file, such as cluster/cpu.yaml: it sets up the guarded ports")
    settings = node_settings(**args)
    check_addresses(settings)
    check_proxies(PublicPorts.of(settings))
    app = application(settings, Plan.of(settings, loader))
    with prepared(settings):
        return app
