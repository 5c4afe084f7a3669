"""The steps behind `netmox pyscenic`, which read and write pySCENIC's files."""
