"""The simulators and methods behind `netmox.dynamics`, which infer the structure of a graph from trajectories."""
