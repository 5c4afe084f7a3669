// The first task validates the parameters and the samplesheet. Its plan is a LaunchPlan of netmox.workflow.launch.

include { PLAN_RUN } from '../../../modules/local/plan_run'
include { isLocal ; readJson ; resolveLocation ; storeRequest } from '../utils/files'
include { getOutputDirectory ; requireImages } from '../utils/tasks'

// The path of `location`, if it can be staged. Nextflow's links would expand these characters as a shell does.
def requireStageable(location, origin) {
    def path = resolveLocation(location)
    def label = "${origin}: ${removeQueries(path.toUriString())}"
    if (!path.exists()) {
        error("${label} does not exist${isLocal(path) ? '' : ', or the server refused the request'}.")
    }
    def special = (isLocal(path) ? "${path} ${path.toRealPath()}" : path.name).find('[$\\[\\]*?{}]')
    return special ? error("${label} contains '${special}', which Nextflow cannot stage. Rename it.") : path
}

// Mask each `user:password@` or `token@`, also with an unescaped slash in the password or a --mirror with no scheme.
def redactUserinfo(text) {
    return text
        .replaceAll('(?<=://)(?:[^/:\\[]*:(?!\\d+/).*|[^/]*)@', '***@')
        .replaceAll('(?<=--mirror[ =])[^\\s/]*:[^\\s/]*@', '***@')
}

def containsUserinfo(text) {
    return text && redactUserinfo(text) != text
}

// A URL's query may hold a token or a signature. A comma before another URL or path ends it.
def removeQueries(text) {
    return text.replaceAll('(://[^\\s?]*?)\\\\?\\?.*?(?=,\\w+://|,/|\\s|$)', '$1')
}

// Nextflow writes the command line to execution_report.html, even if the run is refused.
def redactCommandLine() {
    def metadata = workflow
    metadata.commandLine = removeQueries(redactUserinfo(metadata.commandLine ?: ''))
}

// These checks cannot wait for a task: starting one would log the credentials, and needs the directories.
def checkBeforeFirstTask(values) {
    def sources = values.findAll { name, value -> containsUserinfo("--${name} ${value}") }
        .collect { name, _value -> "--${name}" }
    def assignments = workflow.configFiles.collectMany { path -> path.text.findAll('(?i)(NETMOX_MIRROR|https?_proxy)\\W*=.*') }
    sources += assignments.findAll { line -> containsUserinfo(line) }.collect { line -> "env.${line.find('\\w+')}" }
    if (sources) {
        error("Credentials in ${sources.join(', ')} would be written to task scripts and reports. " +
            "Put those of a reference source in ~/.netrc, or export NETMOX_MIRROR or HTTPS_PROXY in the shell.")
    }
    ['-work-dir': workflow.workDir.toUriString(), '--outdir': values.outdir, '--sif_dir': values.sif_dir]
        .findAll { _name, location -> location && !isLocal(resolveLocation(location)) }
        .each { name, _location -> error("${name} is a URL, expected a directory on a local or shared file system.") }
}

def formatEngineSummary(executor) {
    def rows = [profile: workflow.profile, executor: executor, containers: workflow.containerEngine ?: 'none']
    rows += [launchDir: launchDir.toUriString(), workDir: workflow.workDir.toUriString()]
    return 'Nextflow\n' + rows.collect { name, value -> "  ${name.padRight(10)} : ${value}\n" }.join('')
}

workflow LAUNCH {
    take:
    parameters

    main:
    def values = parameters.findAll { _name, value -> value != null }
        .collectEntries { name, value -> [(name): (value instanceof List) ? value*.toString() : value.toString()] }
    checkBeforeFirstTask(values)
    def input = values.input ? requireStageable(values.input, '--input') : null
    def request = [
        parameters: values,
        launch_directory: launchDir.toString(),
        home_directory: System.getProperty('user.home'),
        output_directory: getOutputDirectory(values).toString(),
        uses_containers: workflow.containerEngine != null,
        is_stub: workflow.stubRun,
    ]
    // A larger file is a matrix, whose download must not delay the validation.
    PLAN_RUN(storeRequest(request), input?.isFile() && input.size() < 1e8 ? input : [])
    plan = PLAN_RUN.out.plan.map { path, executor ->
        def launch = readJson(path)
        log.info(removeQueries("${launch.parameter_summary}\n${formatEngineSummary(executor)}"))
        requireImages(launch.images, executor, values)
        launch.input_files.each { entry -> requireStageable(entry.location, entry.origin) }
        launch
    }

    emit:
    plan
}
