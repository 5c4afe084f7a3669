"""`netmox pyscenic`: the commands of pySCENIC 0.12.1, with its arguments and its files."""
