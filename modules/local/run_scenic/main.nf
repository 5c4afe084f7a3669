include { estimateMemory ; estimateTime ; exportEnvironment } from '../../../subworkflows/local/utils/tasks'
include { getContainerOptions ; getImage } from '../../../subworkflows/local/utils/tasks'

// arboreto on one part of a group's targets, or pySCENIC on a whole group. `step.arguments` is the interpreter.
process RUN_SCENIC {
    tag "${meta.id}${meta.parts > 1 ? " ${part + 1}/${meta.parts}" : ''}"
    label 'process_sized'
    cpus { meta.cpus }
    memory { estimateMemory(meta, task.attempt) }
    time { estimateTime(meta, task.attempt) }
    // Keyed by content, so an upstream task that rewrites the same files does not rerun this one.
    cache 'sha256'

    container { getImage('scenic', task.ext) }
    containerOptions { getContainerOptions(task.ext) }

    input:
    tuple val(meta), path(exported, stageAs: 'exported/*'), val(part)
    val step

    output:
    tuple val(meta), path('*.{npz,json}', arity: '1..*'), emit: results
    path 'versions.yml', emit: versions

    script:
    """
    ${exportEnvironment()}
    ${step.arguments} -E "\$(command -v run_scenic.py)" exported --output . \\
        --part ${part} --parts ${meta.parts} --threads ${task.cpus}
    """

    stub:
    """
    touch importances${part}.npz
    printf 'run_scenic:\\n    pyscenic: "stub"\\n' >versions.yml
    """
}
