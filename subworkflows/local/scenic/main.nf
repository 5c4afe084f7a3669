// The inputs of the tasks that publish arboreto and scenic. For the real packages, each group is exported in the netmox
// image, then processed in the pySCENIC image. netmox's own scenic only waits for the network that it prunes.

include { EXPORT_GROUP as EXPORT_ARBORETO ; EXPORT_GROUP as EXPORT_SCENIC } from '../../../modules/local/export_group'
include { RUN_SCENIC ; RUN_SCENIC as RUN_ARBORETO } from '../../../modules/local/run_scenic'
include { collectParts } from '../utils/groups'

workflow SCENIC {
    take:
    plan
    candidates   // [[meta, group directory, priors, step], whether its network is published]
    baseNetworks // [id, files]: the networks of other methods, which scenic may prune

    main:
    def step = plan.map { launch -> launch.steps.pyscenic }
    def jobs = candidates.map { job, _isPublished -> job }.branch { job ->
        arboreto: job[0].method == 'arboreto'
        scenic: true
    }

    EXPORT_ARBORETO(jobs.arboreto.map { job -> job + [[]] })
    // arboreto holds the TFs as a dense matrix, which each of its processes may copy.
    def arboretoParts = EXPORT_ARBORETO.out.exported.flatMap { meta, paths ->
        (0..<meta.parts).collect { part -> [meta + [gigabytes: 20 * meta.group_gigabytes, hours: 12], paths, part] }
    }
    RUN_ARBORETO(arboretoParts, step)
    def importances = collectParts(RUN_ARBORETO.out.results.map { meta, paths -> [meta, paths[0]] })

    def byBase = jobs.scenic.map { job -> [[job[0].dataset_id, job[0].group, job[0].base].join('/'), job] }
    def pruning = byBase.join(baseNetworks.mix(importances)).map { _id, job, paths -> job + [paths] }.branch { job ->
        external: job[0].needs_pyscenic
        internal: true
    }
    EXPORT_SCENIC(pruning.external)
    def exported = EXPORT_SCENIC.out.exported
    RUN_SCENIC(exported.map { meta, paths -> [meta + [cpus: 4, gigabytes: 4, hours: 4], paths, 0] }, step)
    def regulons = RUN_SCENIC.out.results.map { meta, paths -> [meta.id, paths] }
        .join(exported.map { meta, paths -> [meta.id, paths.findAll { path -> path.name == 'adjacencies.npz' }] })
        .map { id, results, adjacencies -> [id, results + adjacencies] }
    def published = candidates.filter { _job, isPublished -> isPublished }.map { job, _isPublished -> [job[0].id, job] }

    finished = published.join(importances.mix(regulons)).map { _id, job, paths -> job + [paths] }
        .mix(pruning.internal)
    versions = EXPORT_ARBORETO.out.versions
        .mix(EXPORT_SCENIC.out.versions, RUN_ARBORETO.out.versions, RUN_SCENIC.out.versions)

    emit:
    finished
    versions
}
