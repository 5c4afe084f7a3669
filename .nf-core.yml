repository_type: pipeline
nf_core_version: 4.2.1
lint:
  # netmox installs no module or subworkflow from nf-core.
  nfcore_components: false
  modules_json: false
  # It downloads a schema, so it cannot run offline.
  actions_schema_validation: false
  # It compares with nf-core's template, which netmox does not follow, and downloads its logo.
  files_unchanged: false
  # netmox has no MultiQC report.
  multiqc_config: false
  # pytest drives the pipeline, not nf-test.
  nf_test_content: false
  # It would replace the crate's description with the whole README.
  rocrate_readme_sync: false
  template_strings:
    # The report's own template, and a Python format string.
    - bin/netmox/data/page.html.j2
    - tests/regulons/test_activity.py
  files_exist:
    # nf-core's branding, e-mail and community files.
    - CODE_OF_CONDUCT.md
    - .github/ISSUE_TEMPLATE/bug_report.yml
    - .github/ISSUE_TEMPLATE/config.yml
    - .github/ISSUE_TEMPLATE/feature_request.yml
    - .github/PULL_REQUEST_TEMPLATE.md
    - assets/email_template.html
    - assets/email_template.txt
    - assets/sendmail_template.txt
    - assets/nf-core-netmox_logo_light.png
    - docs/images/nf-core-netmox_logo_light.png
    - docs/images/nf-core-netmox_logo_dark.png
    # README.md lists the docs, and docs/development.md is for contributors.
    - docs/README.md
    - docs/CONTRIBUTING.md
    # It is at the root, where Dockstore also looks.
    - .github/.dockstore.yml
    # pytest drives the pipeline, ruff formats, and .github/workflows/test.yml runs both.
    - .gitattributes
    - .prettierignore
    - .prettierrc.yml
    - .github/actions/get-shards/action.yml
    - .github/actions/nf-test/action.yml
    - .github/workflows/branch.yml
    - .github/workflows/linting.yml
    - .github/workflows/nf-test.yml
    - .github/workflows/pr-comment.yml
    - nf-test.config
    - tests/default.nf.test
  nextflow_config:
    # The project has no public address yet.
    - manifest.homePage
    # A run fetches no config from the internet. Sites pass theirs with -c.
    - custom_config
template:
  name: netmox
  org: netmox
  is_nfcore: false
  version: 0.4.0
