"""Nextflow's first task: validate the parameters and the samplesheet, and plan the run for Groovy to wire.

A task in a container sees only its staged files. So input files are locations here (absolute paths or URLs), and
Nextflow checks that they exist.
"""
