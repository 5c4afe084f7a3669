include { estimateMemory ; estimateTime ; exportEnvironment ; getCondaFile } from '../../../subworkflows/local/utils/tasks'
include { getContainerOptions ; getImage ; quoteArgument ; quoteWithFiles } from '../../../subworkflows/local/utils/tasks'

// The network of all of one dataset's cells, and the statistics and accessibility that fusion reads for each of its groups.
process INFER_DATASET_NETWORK {
    tag "${meta.id}"
    label 'process_sized'
    cpus { meta.cpus }
    memory { estimateMemory(meta, task.attempt) }
    time { estimateTime(meta, task.attempt) }

    conda { getCondaFile() }
    container { getImage('cpu', task.ext) }
    containerOptions { getContainerOptions(task.ext) }

    input:
    tuple val(meta), path(study), path(groups), val(directory_digest), path(priors, stageAs: 'priors/*')
    tuple val(step), path(sources, stageAs: 'sources/??/*', arity: '0..*')

    output:
    path 'analysis/*/*', emit: tables, optional: true
    tuple val(meta), path('statistics'), emit: statistics
    tuple val(meta), path('dataset_network.json'), emit: summary
    path 'versions.yml', emit: versions

    script:
    """
    ${exportEnvironment()}
    infer_dataset_network.py ${study} ${groups} --dataset=${quoteArgument(meta.dataset)} \\
        --settings ${quoteWithFiles(step.settings, sources)} --threads ${task.cpus}
    """

    stub:
    """
    mkdir statistics
    touch dataset_network.json
    printf 'infer_dataset_network:\\n    netmox: "stub"\\n' >versions.yml
    """
}
