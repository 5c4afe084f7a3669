"use strict";
// The view of one regulator, which the state's key "regulator" opens, and the search for one.
{
  const { createElement, createRegulatorLink, formatCount, getState, joinNodes } = netmox;
  const [REGULON, ALL_CELLS] = ["regulon", "all cells"];
  const EDGE_COLUMNS = "target rank status weight r fdr r_within_type separates_types samples_seen samples_tested support n_cells_both from_motif motif_score site_distance".split(" ");
  const MIN_SHARED_FRACTION = 0.5;
  const MAX_NAMED = 12;

  const closeView = () => getState("regulator") && netmox.setState({ regulator: "" }, { addsHistoryEntry: true });
  const createNote = (text) => createElement("p", { class: "absent" }, text);
  const createPart = (title, ...children) => createElement("div", {}, createElement("h3", {}, title), ...children);
  const createFact = (lead, ...children) => createElement("p", {}, createElement("strong", {}, `${lead} `), ...children);
  const joinFirst = (nodes) => [...joinNodes(nodes.slice(0, MAX_NAMED)), nodes.length > MAX_NAMED ? ` and ${nodes.length - MAX_NAMED} more.` : "."];

  const heading = createElement("h2", { id: "regulator-title", tabindex: -1 });
  const header = createElement("header", {}, heading, createElement("button", { click: closeView }, "Close"));
  const content = createElement("div", { class: "content" });
  const listeners = { cancel: closeView, click: ({ target }) => target === dialog && closeView() };
  const dialog = createElement("dialog", { id: "regulator", "aria-labelledby": "regulator-title", ...listeners }, header, content);
  const targetTable = netmox.createDataTable("regulator.sort", "targets");
  const contrastTable = netmox.createDataTable("regulator.contrasts", "contrasts");
  let renderTargets = () => {};

  // Return the rows of `tf` in the table `name`, or a note on why it has none: `reason`, or the page's size limit.
  function getRowsOrNote(dataset, name, tf, reason) {
    const table = dataset.getTable(name);
    const rows = table.getRows(tf, "tf");
    return { rows, note: rows.length ? "" : createNote(table.omitted?.includes(tf) ? `To limit its size, this page omits these values of ${tf}. The result tables have them.` : reason) };
  }

  // List the TFs in the regulon cluster of `tf`, and those whose regulons hold half of its targets.
  function describeSimilarRegulators(dataset, tf, regulon) {
    const [targets, sharedCounts] = [new Set(regulon.map(({ target }) => target)), new Map()];
    for (const edge of dataset.getTable("regulons").getRows()) {
      if (edge.tf !== tf && targets.has(edge.target)) sharedCounts.set(edge.tf, (sharedCounts.get(edge.tf) ?? 0) + 1);
    }
    const clusters = dataset.getTable("clusters");
    const members = clusters.getRows(tf, "tf").flatMap(({ cluster }) => clusters.getRows(cluster, "cluster")).map((row) => row.tf);
    const getSharedCount = (name) => sharedCounts.get(name) ?? 0;
    const createLinks = (names) => joinFirst(names.sort((a, b) => getSharedCount(b) - getSharedCount(a)).map((name) => createRegulatorLink(dataset, name)));
    const otherMembers = members.filter((name) => name !== tf);
    const overlapping = [...sharedCounts.keys()].filter((name) => getSharedCount(name) >= MIN_SHARED_FRACTION * targets.size && !otherMembers.includes(name));
    return [
      otherMembers.length ? createFact("Cannot be told from", ...createLinks(otherMembers), " Their activities are nearly the same.") : "",
      members.length === 1 ? createFact("Distinct.", "No other regulon has nearly the same activity.") : "",
      overlapping.length ? createFact("Shares half of its targets with", ...createLinks(overlapping)) : "",
    ];
  }

  function summariseRegulator(dataset, tf, regulon) {
    const rankings = dataset.getTable("rankings").getRows(tf, "tf").sort((a, b) => a.rank - b.rank);
    const terms = dataset.getTable("enrichment").getRows(tf, "tf").map(({ term }) => `“${term}”`);
    const shortlistedCount = dataset.getTable("shortlist counts").getRows(tf, "tf")[0]?.count ?? 0;
    const shortlistState = { regulator: "", "shortlist.tf": tf, "shortlist.within": "", "shortlist.status": "" };
    const shortlistLink = createElement("a", { href: netmox.formatDatasetAddress(dataset, "shortlist", shortlistState) }, formatCount(shortlistedCount, "edge"));
    const isOnPage = dataset.getTable("shortlist").getRows(tf, "source").length > 0;
    return createElement(
      "div",
      { class: "summary" },
      rankings.length ? createFact("A confident regulator of", ...joinFirst(rankings.map(({ label, rank }) => `${label} (rank ${rank})`))) : "",
      terms.length ? createFact("Its regulon is enriched for", ...joinFirst(terms)) : "",
      ...describeSimilarRegulators(dataset, tf, regulon),
      shortlistedCount ? createFact("On the shortlist:", isOnPage ? shortlistLink : `${shortlistLink.textContent} in shortlist.tsv`, ".") : "",
    );
  }

  // Create the buttons that choose among the regulon and the networks of `tf`, and the table of the chosen targets.
  function createTargetsPart(dataset, tf, regulon, regulonNote) {
    const methodMenu = netmox.createMenu("Method of the groups' networks", "regulator.method", netmox.data.methods.map(({ name }) => name));
    const countTargets = (network) => (network ? netmox.countEdges(dataset, network, tf).targetCount : 0);
    const datasetNetwork = dataset.networks.find(({ group }) => group === undefined);
    const choices = [
      { value: REGULON, label: "Regulon" },
      ...(datasetNetwork ? [{ value: ALL_CELLS, label: "All cells" }] : []),
      ...(netmox.data.methods.length ? dataset.groups : []).map(({ name, skipped }) => ({ value: `group ${name}`, label: name, group: name, skipped })),
    ].map((choice) => ({ ...choice, button: createElement("button", { click: () => netmox.setState({ "regulator.targets": choice.value }) }) }));

    renderTargets = () => {
      const method = methodMenu.update();
      for (const choice of choices) {
        choice.network = choice.value === ALL_CELLS ? datasetNetwork : dataset.networks.find((network) => network.group === choice.group && network.method === method && choice.group);
        choice.count = choice.value === REGULON ? regulon.length : countTargets(choice.network);
        const isCounted = choice.value === REGULON ? !dataset.getTable("regulons").omitted.includes(tf) : choice.network;
        choice.button.replaceChildren(`${choice.label} `, createElement("b", {}, isCounted ? choice.count.toLocaleString("en") : "–"));
      }
      const selected = choices.find(({ value }) => value === getState("regulator.targets")) ?? choices.find(({ count }) => count) ?? choices[0];
      choices.forEach((choice) => choice.button.setAttribute("aria-pressed", choice === selected));
      methodMenu.element.hidden = netmox.data.methods.length < 2 || !selected.group;
      const { network, label, count, skipped } = selected;
      if (!network) {
        const note = selected.group ? `${label} has no network: ${skipped || "this method was not run"}.` : regulonNote.textContent || "The regulon: the targets from which its activity is scored, as in regulons.tsv.";
        const columns = dataset.getTable("regulons").columnNames.filter((name) => name !== "tf");
        return targetTable.update({ dataset, columns, rows: selected.group ? [] : regulon, noun: "target", note });
      }
      const table = dataset.getTable(network.table);
      const rows = table.getRows(tf, "source");
      const notes = [
        rows.length < count ? `To limit its size, this page holds only the best of the ${count.toLocaleString("en")}` : count ? "All" : "None is",
        `in ${network.path}.`,
        table.columnNames.includes("status") && rows.some(({ status }) => !status) ? `The status is blank beyond rank ${netmox.data.edgeLimit}.` : "",
      ];
      const columns = EDGE_COLUMNS.filter((name) => table.columnNames.includes(name));
      targetTable.update({ dataset, columns, rows, noun: "target", note: notes.join(" "), pageSize: Infinity });
    };
    const buttons = createElement("div", { class: "choices", role: "group", "aria-label": "Targets in" }, ...choices.map(({ button }) => button));
    return createPart("Targets", buttons, methodMenu.element, targetTable.element);
  }

  function createMotifPart(dataset, tf) {
    const reason = dataset.getTable("motifs").rowCount ? `The references have no motif of ${tf}.` : "These results store no motifs.";
    const { rows, note } = getRowsOrNote(dataset, "motifs", tf, reason);
    return createPart("Motif", note, ...[...Map.groupBy(rows, ({ motif }) => motif)].map(([motif, positions]) => netmox.createLogo(tf, motif, positions)));
  }

  function createEmbeddingPart(dataset, tf) {
    const bins = dataset.getTable("bins").getRows();
    const reason = bins.length ? `${tf} has no regulon, so it has no activity.` : "These results have no activity on an embedding. It needs one in the input, such as X_umap.";
    const { rows, note } = getRowsOrNote(dataset, "embedding", tf, reason);
    return createPart("Activity on the embedding", note || netmox.plotEmbedding(tf, bins, rows));
  }

  function createProfilesPart(dataset, tf) {
    const reason = "These results have no expression or activity of this TF by cell type, group or sample.";
    const [expression, activity] = ["expression", "activity"].map((name) => getRowsOrNote(dataset, name, tf, reason));
    const parts = dataset.partitions.flatMap(({ name, noun, note }) => {
      const rows = [expression, activity].map((table) => table.rows.filter(({ partition }) => partition === name));
      return rows.flat().length ? [createPart(`By ${noun}`, netmox.plotProfile(tf, noun, ...rows, note))] : [];
    });
    const pseudotimeBins = dataset.getTable("pseudotime").getRows(tf, "tf");
    if (pseudotimeBins.length) parts.push(createPart("Along pseudotime", netmox.plotPseudotime(tf, pseudotimeBins)));
    const legend = "Expression is the mean log value of the TF's own mRNA. Activity is the mean score of its regulon, in SDs of cells from the mean of all cells. Neither is tested or adjusted.";
    return parts.length ? [createElement("div", { class: "row" }, ...parts), createElement("p", { class: "note" }, legend)] : [createPart("Expression and activity", expression.note)];
  }

  function createContrastsPart(dataset, tf) {
    const reason = dataset.getTable("contrasts").rowCount ? `${tf} has no regulon, so its activity is not compared.` : "No activities were compared.";
    const { rows, note } = getRowsOrNote(dataset, "contrasts", tf, reason);
    const linkComparison = (title) => createElement("a", { href: netmox.formatDatasetAddress(dataset, "changes", { regulator: "", "changes.comparison": title }) }, title);
    const comparisons = rows.map(({ comparison, effect_size, fdr, changed }) => ({ comparison: linkComparison(comparison), effect_size, FDR: fdr ?? "no test", clear_change: changed || "no" }));
    const columns = ["comparison", "effect_size", "FDR", "clear_change"];
    contrastTable.update({ dataset, columns, rows: comparisons, noun: "comparison", note: "The effect size is the difference in activity, in SDs among comparable cells." });
    return createPart("Contrasts", note || contrastTable.element);
  }

  function createMissingNote(dataset, name) {
    const links = netmox.listSimilarNames(dataset.regulators, name).map((other) => createRegulatorLink(dataset, other));
    const isTarget = netmox.findName(dataset.getTable("degrees").getRows().map(({ gene }) => gene), name);
    const networkLink = createElement("a", { href: netmox.formatDatasetAddress(dataset, "networks", { regulator: "", "networks.gene": name }) }, "Show its regulators");
    const reason = isTarget ? ["It is a target, and not in the list of TFs. ", networkLink] : [netmox.explainMissingGene(dataset, name)];
    return [createElement("p", {}, `“${name}” is not a regulator in these results. `, ...reason), links.length ? createFact("Other regulators:", ...joinFirst(links)) : ""];
  }

  function createContent(dataset, tf) {
    const detection = dataset.getTable("genes").getRows(tf, "gene").map((gene) => ` It is detected in ${formatCount(gene.cells_detected, "cell")}.`).join("");
    const reason = dataset.getTable("regulons").rowCount ? `${tf} has no regulon.${detection} The command “netmox explain” gives the reason.` : "These results have no regulons.";
    const { rows: regulon, note } = getRowsOrNote(dataset, "regulons", tf, reason);
    const columns = [
      createElement("div", {}, summariseRegulator(dataset, tf, regulon), createTargetsPart(dataset, tf, regulon, note)),
      createElement("div", {}, createMotifPart(dataset, tf), createEmbeddingPart(dataset, tf)),
    ];
    return [createElement("div", { class: "overview" }, ...columns), ...createProfilesPart(dataset, tf), createContrastsPart(dataset, tf)];
  }

  async function renderView() {
    const [query, datasets] = [getState("regulator"), netmox.data.datasets];
    const dataset = datasets.find(({ name }) => name === getState("dataset")) ?? datasets[0];
    if (!query) return dialog.close();
    await netmox.loadDataset(dataset);
    if (query !== getState("regulator")) return;
    const tf = netmox.findName(dataset.regulators, query);
    content.querySelectorAll(".plot[data-drawn]").forEach((plot) => Plotly.purge(plot));
    renderTargets = () => {};
    dialog.dataset.name = dataset.name;
    heading.replaceChildren(tf ?? query, createElement("small", {}, ` in ${dataset.name}`));
    content.replaceChildren(...(tf ? createContent(dataset, tf) : createMissingNote(dataset, query)));
    if (!dialog.open) dialog.showModal();
    renderTargets();
    heading.focus();
    content.scrollTop = 0;
  }

  netmox.widgets.search = (root, datasetIndex) => {
    const dataset = netmox.data.datasets[datasetIndex];
    const options = createElement("datalist", { id: `regulators-${datasetIndex}` }, ...dataset.regulators.map((value) => createElement("option", { value })));
    const input = createElement("input", { type: "search", list: options.id, placeholder: "Find a regulator", "aria-label": "Find a regulator", autocomplete: "off" });
    const submit = (event) => (event.preventDefault(), netmox.setState({ regulator: input.value.trim() }, { addsHistoryEntry: true }));
    root.append(createElement("form", { role: "search", submit }, input, options, createElement("button", {}, "Open")));
  };

  document.body.append(dialog);
  // This listener precedes that of the network browser, which ignores a key press that closed the view.
  addEventListener("keydown", (event) => event.key === "Escape" && dialog.open && (event.preventDefault(), closeView()));
  netmox.watchState(["dataset", "regulator"], renderView);
  netmox.watchState(["regulator.targets", "regulator.method"], () => dialog.open && renderTargets());
}
