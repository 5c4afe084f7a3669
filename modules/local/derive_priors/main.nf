include { exportEnvironment ; getCondaFile ; getContainerOptions ; getDownloadAccess } from '../../../subworkflows/local/utils/tasks'
include { getImage ; quoteArgument ; quoteWithFiles } from '../../../subworkflows/local/utils/tasks'

// The priors that the selected methods read, one file each, and the list of methods that the references allow.
process DERIVE_PRIORS {
    tag 'priors'
    label 'process_low'

    conda { getCondaFile() }
    container { getImage('cpu', task.ext) }
    containerOptions { getContainerOptions(task.ext, step.uses_cache ? getDownloadAccess(task.ext) + [network: false] : [:]) }

    input:
    tuple path(references, stageAs: 'references'), val(directory_digest)
    tuple val(step), path(sources, stageAs: 'sources/??/*', arity: '0..*'), val(methods)

    output:
    path 'priors', emit: priors
    path 'vocabulary.json', emit: vocabulary
    path 'coverage.json', emit: coverage
    path 'plan.json', emit: plan
    path 'versions.yml', emit: versions

    script:
    """
    ${exportEnvironment()} ${step.uses_cache ? 'NETMOX_CACHE_DIR=' + quoteArgument(getDownloadAccess(task.ext).writable[0]) : ''}
    derive_priors.py references '${methods.join(',')}' --settings ${quoteWithFiles(step.settings, sources)} \\
        --threads ${task.cpus} ${step.arguments}
    """

    stub:
    """
    mkdir priors
    touch vocabulary.json coverage.json
    echo ${quoteArgument(groovy.json.JsonOutput.toJson([methods: methods, aggregators: [:]]))} >plan.json
    printf 'derive_priors:\\n    netmox: "stub"\\n' >versions.yml
    """
}
