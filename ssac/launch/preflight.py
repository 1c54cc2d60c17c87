"""Find whatever is wrong with a scenario before any process starts."""

from dataclasses import dataclass

from channel.deployment import Deployment
from channel.energy import Power
from sensor_node.sensor import Sensor
from shared.bundle import Bundle
from shared.config.schema.scenario import Scenario
from shared.data.camera import Camera
from shared.data.workload import open_workload
from shared.errors import blaming
from shared.inference import open_model
from shared.machine import cores
from shared.memory import check_fit
from shared.plugins import Plugins
from shared.records.folder import resolve
from shared.schemes.catalogue import Schemes
from shared.shipped import DOWNLOADS

MOST_SINGLE_NODE_PROCESSES = 8


@dataclass(frozen=True)
class Checked:
    """A resolved scenario, with the parts that were built to check it, unused as yet."""

    scenario: Scenario
    camera: Camera
    sensor: Sensor
    deployment: Deployment


def preflight(scenario: Scenario, plugins: Plugins, camera: Camera | None = None) -> Checked:
    """`camera` is an earlier one for the same model and images, with its cached features."""
    if camera is None:
        _check_before_download(scenario, plugins)
        camera = Camera(open_workload(scenario))
        camera.workload.bundle.verify()
        camera.workload.images.verify()
    scenario = resolve(scenario, camera.workload)
    if scenario.device == "cuda":
        from shared.networks.loading import choose_device  # imports torch

        choose_device(scenario.device)
    nodes = scenario.expand()
    sensor = Sensor(scenario, nodes, camera, plugins)
    for node, outfit in zip(nodes, sensor.ready.outfits, strict=True):
        Power(node, outfit.macs)
    deployment = Deployment(scenario, plugins)
    return Checked(deployment.scenario, camera, sensor, deployment)


def check_fully(checked: Checked, plugins: Plugins) -> None:
    """What is too slow to do before every run: decode each image, and load the edge's networks."""
    from edge_receiver.edge import Edge  # late, so that a run starts sooner

    checked.camera.workload.images.verify(decode=True)
    Edge(checked.scenario, checked.camera.workload, plugins, [])


def _check_before_download(scenario: Scenario, plugins: Plugins) -> None:
    """A data set takes minutes to fetch, so try the schemes, boards and links without it first."""
    with blaming("model"):
        bundle = Bundle(scenario.model, scenario.is_int8)
    if (scenario.data or bundle.manifest.run_data) in DOWNLOADS:
        nodes = scenario.expand()
        schemes = Schemes(nodes, open_model(bundle), plugins)
        for node in (node for node in nodes if node.group.hardware.is_limited):
            check_fit(bundle, schemes[node.index].sensor_files, node.group)
        Deployment(scenario, plugins)


def sensor_processes(scenario: Scenario) -> int:
    nodes = sum(group.count for group in scenario.nodes)
    usual = nodes if nodes <= MOST_SINGLE_NODE_PROCESSES else min(16, max(1, cores() - 1))
    return min(nodes, scenario.sensor_processes or usual)
