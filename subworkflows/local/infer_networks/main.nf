// One task per group and method, or per batch of groups if the method is quick. A slow method's targets are split over
// several tasks, and one more joins their parts.

include { INFER_NETWORK ; INFER_NETWORK as INFER_NETWORK_GPU } from '../../../modules/local/infer_network'
include { INFER_NETWORK as COLLECT_NETWORK } from '../../../modules/local/infer_network'
include { INFER_PART } from '../../../modules/local/infer_part'
include { SCENIC } from '../scenic'
include { batchJobs ; collectParts ; unbatchScores } from '../utils/groups'

// A method that splits by target holds its group in memory. The others stream it.
def createJobMeta(group, method) {
    def meta = group + [id: "${group.id}/${method.name}".toString(), method: method.name, parts: 1]
    meta += method.is_quick ? [:] : [batch: [group.group]]
    meta += method.needs_pyscenic ? [needs_pyscenic: true, group_gigabytes: group.gigabytes] : [:]
    meta += method.base ? [base: method.base] : [:]
    if (method.part_gigabytes) {
        def parts = method.part_count ?: Math.min(1 + ((group.gigabytes / method.part_gigabytes) as int), 200)
        return meta + [parts: parts, cpus: 4, gigabytes: 4 * group.gigabytes, hours: 2 + group.gigabytes]
    }
    def isLarge = group.gigabytes > 0.25
    return meta + [cpus: isLarge || !method.is_quick ? 4 : 1, gigabytes: isLarge ? 2 : 1, hours: 1 + group.gigabytes / 2]
}

// From [meta, group directory, priors, step, parts] to INFER_NETWORK's input. These jobs read no other scores.
def batchInferenceJobs(jobs) {
    return batchJobs(jobs.map { meta, directory, priors, step, parts -> [meta, directory, [], priors, step, parts] })
}

workflow INFER_NETWORKS {
    take:
    plan
    groups  // [meta, directory]
    runPlan // DERIVE_PRIORS' plan: `methods` are those that the references allow
    priors  // files, by name
    datasetStatistics // [dataset id, files], for the methods that read their group's whole dataset

    main:
    // A network that scenic prunes is computed once, and published only if its method was selected too.
    def methods = plan.combine(runPlan).flatMap { launch, run ->
        def names = (run.methods + run.methods.collect { name -> launch.methods[name].base }).findAll().unique()
        names.collect { name -> launch.methods[name] + [is_published: name in run.methods] }
    }
    def pairs = groups.combine(methods)
    def jobs = pairs.filter { row -> row[2].reads_dataset }.map { row -> [row[0].dataset_id] + row }
        .combine(datasetStatistics, by: 0)
        .map { row -> row.drop(1) }
        .mix(pairs.filter { row -> !row[2].reads_dataset }.map { row -> row + [[]] })
        .combine(priors)
        .map { group, directory, method, statistics, priorFiles ->
            def files = method.input_priors.collect { name -> priorFiles[name] }.findAll() + statistics
            [method, [createJobMeta(group, method), directory, files, method.step]]
        }
        .branch { method, job ->
            scenic: method.needs_pyscenic || method.base
                return [job, method.is_published]
            unpublished: !method.is_published
                return job
            split: job[0].parts > 1
                return job
            gpu: method.uses_gpu
                return job + [[]]
            cpu: true
                return job + [[]]
        }

    INFER_PART(jobs.split.mix(jobs.unpublished).flatMap { job -> (0..<job[0].parts).collect { part -> job + [part] } })
    def parts = collectParts(INFER_PART.out.part)
    def joinJobs = jobs.split.map { job -> [job[0].id, job] }.join(parts).map { _id, job, paths -> job + [paths] }
    INFER_NETWORK(batchInferenceJobs(jobs.cpu.mix(joinJobs)))
    INFER_NETWORK_GPU(batchInferenceJobs(jobs.gpu))

    def published = unbatchScores(INFER_NETWORK.out.scores).map { meta, path -> [meta.id, [path]] }
    SCENIC(plan, jobs.scenic, parts.join(jobs.unpublished.map { job -> [job[0].id] }).mix(published))
    COLLECT_NETWORK(batchInferenceJobs(SCENIC.out.finished))

    tables = INFER_NETWORK.out.tables.mix(INFER_NETWORK_GPU.out.tables, COLLECT_NETWORK.out.tables)
    scores = unbatchScores(INFER_NETWORK.out.scores.mix(INFER_NETWORK_GPU.out.scores, COLLECT_NETWORK.out.scores))
    summaries = INFER_NETWORK.out.summary.mix(INFER_NETWORK_GPU.out.summary, COLLECT_NETWORK.out.summary)
    versions = INFER_NETWORK.out.versions
        .mix(INFER_NETWORK_GPU.out.versions, INFER_PART.out.versions, SCENIC.out.versions, COLLECT_NETWORK.out.versions)

    emit:
    tables
    scores
    summaries
    versions
}
