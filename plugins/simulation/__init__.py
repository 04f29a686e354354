"""Simulated cows in front of a thermal camera, for the demo, for training and for tests."""

from mastiframe import Component, hookimpl


@hookimpl
def mastiframe_simulators() -> list[Component]:
    return [
        Component(
            "lane",
            "mastiframe.plugins.simulation.lane:LaneSimulator",
            "Holsteins walking past a camera, with known outlines and temperatures",
        )
    ]
