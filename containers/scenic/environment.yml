# The Python under pySCENIC. Its packages are in requirements.txt.
name: netmox-scenic
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.10.22
  - pip=26.2.1
