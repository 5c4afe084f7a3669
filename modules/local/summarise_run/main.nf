include { exportEnvironment ; getCondaFile ; getContainerOptions } from '../../../subworkflows/local/utils/tasks'
include { getImage ; quoteArgument ; writeNames } from '../../../subworkflows/local/utils/tasks'

// The tables that span the groups, the record of the run and its report. It fails if no group could be analysed.
process SUMMARISE_RUN {
    tag 'run'
    label 'process_single'
    // Keyed by content, so an upstream task that rewrites the same files does not rerun this one.
    cache 'sha256'

    conda { getCondaFile() }
    container { getImage('cpu', task.ext) }
    containerOptions { getContainerOptions(task.ext) }

    input:
    path datasets, stageAs: 'steps/datasets/?_summary.json'
    path networks, stageAs: 'steps/networks/?_summary.json'
    path groups, stageAs: 'steps/groups/?_summary.json'
    path studies, stageAs: 'steps/studies/?_summary.json'
    tuple val(names), path(files, stageAs: 'staged/?')
    path references
    path plan
    val step

    output:
    path '{qc/*.tsv,qc/multiqc/*,evaluation/*.tsv,analysis/**,report.html}', emit: results, type: 'file'
    path 'pipeline_info/run.json', emit: manifest
    path 'versions.yml', emit: versions

    script:
    """
    ${exportEnvironment()}
    ${writeNames(names)}
    summarise_run.py ${plan} names.txt ${references ? '--knowledge knowledge.npz --truths truths.npz' : ''} --settings ${quoteArgument(step.settings)}
    """

    stub:
    """
    mkdir qc pipeline_info
    touch qc/{cells,genes,groups,networks}.tsv
    echo '{"stub": true, "files": [], "warnings": ["This was a stub run: its tables are empty."]}' >pipeline_info/run.json
    printf 'summarise_run:\\n    netmox: "stub"\\n' >versions.yml
    """
}
