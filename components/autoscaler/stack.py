"""Adds the autoscaler to a stack."""

from slipway.components.add_ons import AddOnContext
from slipway.components.autoscaler import ClusterAutoscaler


def build(context: AddOnContext) -> None:
    section, cluster = context.settings.autoscaler, context.settings.cluster
    if not (section and cluster and context.cloud and context.built):
        return
    groups = context.cloud.node_groups(context.cluster)
    rotation = context.built.rotate_join_token(
        revision=section.token_revision,
        restart=groups.token_in_environment or groups.token_in_config,
        publish=groups.publish_token,
        config=groups.cloud_config if groups.token_in_config else None,
    )
    autoscaler = ClusterAutoscaler(
        "autoscaler",
        cluster=context.cluster,
        version=cluster.version,
        cloud=groups,
        settings=section,
        drain_timeout=cluster.upgrade.drain_timeout,
        after=[*context.ready, rotation],
    )
    context.parts += [rotation, autoscaler]
