// Datasets and references -> preprocessing per dataset -> a network per group and method -> evaluation and report.

include { AGGREGATE_NETWORK ; AGGREGATE_NETWORK as AGGREGATE_NETWORK_GPU } from '../modules/local/aggregate_network'
include { ANALYSE_STUDY } from '../modules/local/analyse_study'
include { CHECK_INPUT } from '../modules/local/check_input'
include { COLLECT_TRUTHS } from '../modules/local/collect_truths'
include { DERIVE_PRIORS } from '../modules/local/derive_priors'
include { EVALUATE_NETWORKS } from '../modules/local/evaluate_networks'
include { INFER_DATASET_NETWORK } from '../modules/local/infer_dataset_network'
include { PREPROCESS_CELLS } from '../modules/local/preprocess_cells'
include { SUMMARISE_RUN } from '../modules/local/summarise_run'
include { INFER_NETWORKS } from '../subworkflows/local/infer_networks'
include { copyToContentStore ; digestDirectories ; listEntries ; readJson } from '../subworkflows/local/utils/files'
include { mergeVersions ; nameResults ; storeText ; withSources } from '../subworkflows/local/utils/files'
include { batchJobs ; collectSorted ; joinScores ; readGroups ; unbatchScores } from '../subworkflows/local/utils/groups'

// Memory for the layers, and for 12 matrices of the largest one's size. A trained aggregator gets a task per group.
def createAggregationJobs(group, directory, layers, launch, run) {
    def sizes = layers.collect { path -> path.size() / 1e9 }
    def resources = [cpus: 1, gigabytes: 1 + 2 * sizes.sum() + 12 * sizes.max(), hours: 1 + 10 * sizes.max()]
    return run.aggregators.collect { aggregator, name ->
        def meta = group + resources + [id: "${group.id}/${name}".toString(), method: name, aggregator: aggregator]
        meta += aggregator in launch.trained_aggregators ? [batch: [group.group], uses_gpu: launch.uses_gpu] : [:]
        [meta, directory, layers, launch.steps.aggregators]
    }
}

workflow NETWORKS {
    take:
    plan
    datasets // [meta, samples as JSON, files, digest]
    referenceDirectory
    inputVersions
    isAnalysed

    main:
    def steps = plan.map { launch -> launch.steps }
    def references = referenceDirectory.map { path -> [path, digestDirectories([path])] }
    DERIVE_PRIORS(references, plan.map { launch -> withSources(launch.steps.priors) + [launch.selected_methods] })
    def vocabulary = DERIVE_PRIORS.out.vocabulary.map { path -> copyToContentStore(path) }
    def coverage = DERIVE_PRIORS.out.coverage.map { path -> copyToContentStore(path) }
    def runPlan = DERIVE_PRIORS.out.plan.map { path -> readJson(path) }
    def priors = DERIVE_PRIORS.out.priors
        .map { directory -> listEntries(directory).collectEntries { path -> [(path.baseName): path] } }

    // Every dataset is checked before any is preprocessed.
    CHECK_INPUT(datasets, vocabulary, coverage, steps.map { byName -> byName.check })
    def inputReport = collectSorted(CHECK_INPUT.out.report).map { paths -> paths*.getText('UTF-8').join() }
    checkedDatasets = datasets.combine(inputReport).map { row -> row.dropRight(1) }
    PREPROCESS_CELLS(checkedDatasets, vocabulary, steps.map { byName -> byName.preprocess })
    def groups = PREPROCESS_CELLS.out.groups.combine(plan)
        .flatMap { meta, index, launch -> readGroups(meta, index, launch.groups_per_task) }

    def studies = PREPROCESS_CELLS.out.study.map { meta, study ->
        def paths = [study, study.resolveSibling('groups')]
        [meta + [gigabytes: 2 + meta.cpus / 4]] + paths + [digestDirectories(paths)]
    }
    def datasetJobs = studies.combine(priors).combine(steps)
        .filter { job -> job[-1].dataset }
        .map { job -> job.take(4) + [job[4].subMap(['motifs', 'ppi', 'evidence', 'peak_links', 'peak_sites']).values().toList()] }
    INFER_DATASET_NETWORK(datasetJobs, steps.map { byName -> withSources(byName.dataset ?: [files: []]) })
    def datasetStatistics = INFER_DATASET_NETWORK.out.statistics.map { meta, path -> [meta.id, listEntries(path)] }

    INFER_NETWORKS(plan, groups, runPlan, priors, datasetStatistics)
    def aggregations = joinScores(groups, INFER_NETWORKS.out.scores, runPlan.map { run -> run.methods.size() })
        .combine(plan.combine(runPlan))
        .flatMap { group, path, layers, launch, run -> createAggregationJobs(group, path, layers, launch, run) }
    AGGREGATE_NETWORK(batchJobs(aggregations.filter { job -> !job[0].uses_gpu }))
    AGGREGATE_NETWORK_GPU(batchJobs(aggregations.filter { job -> job[0].uses_gpu }))

    COLLECT_TRUTHS(references.filter { _row -> isAnalysed }, steps.map { byName -> withSources(byName.truths) })
    def scores = unbatchScores(AGGREGATE_NETWORK.out.scores.mix(AGGREGATE_NETWORK_GPU.out.scores))
        .mix(INFER_NETWORKS.out.scores)
    def evaluations = joinScores(groups, scores, runPlan.map { run -> run.methods.size() + run.aggregators.size() })
        .combine(COLLECT_TRUTHS.out.truths)
        .map { group, directory, paths, truths, geneSets, truthPriors ->
            def gigabytes = 1 + 4 * (paths*.size().sum() + truths.size()) / 1e9
            def resources = [cpus: group.gigabytes > 0.25 ? 4 : 1, gigabytes: gigabytes, hours: 1 + group.gigabytes / 2]
            [group + resources, directory, paths, truths, geneSets, listEntries(truthPriors)]
        }
    EVALUATE_NETWORKS(batchJobs(evaluations), steps.map { byName -> byName.evaluation })

    def studyJobs = studies.filter { _row -> isAnalysed }.map { job -> [job[0].id] + job }
        .join(datasetStatistics.mix(studies.combine(steps).filter { job -> !job[-1].dataset }.map { job -> [job[0].id, []] }))
        .combine(priors)
        .map { _id, meta, study, groupsDirectory, digest, statistics, byName ->
            def files = byName.subMap(['motifs', 'matrices', 'evidence', 'peak_links', 'peak_sites']).values().toList()
            [meta, study, groupsDirectory, digest, files + statistics.findAll { path -> path.baseName == 'peak_measurements' }]
        }
    ANALYSE_STUDY(studyJobs, steps.map { byName -> withSources(byName.study) })

    def tables = nameResults(PREPROCESS_CELLS.out.qc.mix(INFER_NETWORKS.out.tables, ANALYSE_STUDY.out.tables))
        .mix(nameResults(AGGREGATE_NETWORK.out.tables.mix(AGGREGATE_NETWORK_GPU.out.tables, EVALUATE_NETWORKS.out.tables)))
        .mix(nameResults(INFER_DATASET_NETWORK.out.tables))
    def versions = inputVersions.mix(INFER_DATASET_NETWORK.out.versions)
        .mix(DERIVE_PRIORS.out.versions, CHECK_INPUT.out.versions, PREPROCESS_CELLS.out.versions)
        .mix(INFER_NETWORKS.out.versions, AGGREGATE_NETWORK.out.versions, AGGREGATE_NETWORK_GPU.out.versions)
        .mix(COLLECT_TRUTHS.out.versions, EVALUATE_NETWORKS.out.versions, ANALYSE_STUDY.out.versions)
    // The report does not read the cells' activities, which are large.
    def reportInputs = tables.filter { _name, path -> path.extension == 'tsv' }
        .mix(mergeVersions(versions))
        .filter { _row -> isAnalysed }
        .toSortedList { a, b -> a[0] <=> b[0] }
        .map { rows -> rows.transpose() ?: [[], []] }
    def datasetSummaries = INFER_DATASET_NETWORK.out.summary.map { meta, path -> [[id: meta.id + '/network'], path] }
    SUMMARISE_RUN(
        collectSorted(PREPROCESS_CELLS.out.summary),
        collectSorted(INFER_NETWORKS.out.summaries.mix(AGGREGATE_NETWORK.out.summary, AGGREGATE_NETWORK_GPU.out.summary)),
        collectSorted(EVALUATE_NETWORKS.out.summary),
        collectSorted(ANALYSE_STUDY.out.summary.mix(datasetSummaries)),
        reportInputs,
        COLLECT_TRUTHS.out.truths.flatMap { files -> files.take(2) }.toList(),
        DERIVE_PRIORS.out.plan,
        steps.map { byName -> byName.summary },
    )

    emit:
    nameResults(SUMMARISE_RUN.out.results.mix(SUMMARISE_RUN.out.manifest, PREPROCESS_CELLS.out.processed))
        .mix(tables, mergeVersions(versions.mix(SUMMARISE_RUN.out.versions)))
        .mix(inputReport.map { text -> ['pipeline_info/inputs.txt', storeText(text, 'inputs.txt')] })
}
