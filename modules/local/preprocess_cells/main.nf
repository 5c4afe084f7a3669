include { estimateMemory ; estimateTime ; exportEnvironment ; getCondaFile } from '../../../subworkflows/local/utils/tasks'
include { getContainerOptions ; getImage ; quoteArgument ; quoteWithFiles } from '../../../subworkflows/local/utils/tasks'

// One dataset, filtered, normalised and split into groups.
process PREPROCESS_CELLS {
    tag "${meta.id}"
    label 'process_sized'
    cpus { meta.cpus }
    memory { estimateMemory(meta, task.attempt) }
    time { estimateTime(meta, task.attempt) }

    conda { getCondaFile() }
    container { getImage('cpu', task.ext) }
    containerOptions { getContainerOptions(task.ext) }

    input:
    tuple val(meta), val(samples), path(inputs, stageAs: 'inputs/??/*', arity: '1..*'), val(directory_digest)
    path vocabulary
    val step

    output:
    tuple val(meta), path('groups.json'), emit: groups
    path 'groups/*/*', emit: cells, optional: true
    tuple val(meta), path('study'), emit: study, optional: true
    path 'qc/*/*', emit: qc
    tuple val(meta), path('dataset.json'), emit: summary
    path 'processed/*', emit: processed, optional: true
    path 'versions.yml', emit: versions

    script:
    """
    ${exportEnvironment()}
    preprocess_cells.py ${vocabulary} --samples ${quoteWithFiles(samples, inputs)} \\
        --settings ${quoteArgument(step.settings)} --threads ${task.cpus} ${step.arguments}
    """

    stub:
    """
    mkdir -p groups/all study qc/gene_fates
    touch groups/all/{genes.json,rows} dataset.json qc/gene_fates/${meta.id}.tsv
    echo '{"all": {"digest": "stub-${meta.id}", "bytes": 0} }' >groups.json
    printf 'preprocess_cells:\\n    netmox: "stub"\\n' >versions.yml
    """
}
