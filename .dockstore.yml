version: 1.2
workflows:
  - name: netmox
    subclass: NFL
    primaryDescriptorPath: /nextflow.config
    testParameterFiles:
      - /assets/test_parameters.json
    readMePath: /README.md
    topic: Gene regulatory networks from single-cell RNA-seq
    publish: true
    authors:
      - name: The netmox developers
