"use strict";
// The network browser: menus, a gene search, the graph, a panel for the searched gene, and the edge table.

// Return the numbers of targets and of regulators that `gene` has in the published table of `network`.
netmox.countEdges = (dataset, network, gene) => {
  const [degrees] = dataset.getTable("degrees").getRows(gene, "gene");
  return { targetCount: degrees?.[`${network.table} targets`] ?? 0, regulatorCount: degrees?.[`${network.table} regulators`] ?? 0 };
};

// Explain why `gene` has no edges in `dataset`, if the gene filters are the cause.
netmox.explainMissingGene = (dataset, gene) => {
  const [genes, hint] = [dataset.getTable("genes"), "The command “netmox explain” gives the reason."];
  const fate = genes.getRows().find((row) => row.gene.toLowerCase() === gene.toLowerCase())?.fate;
  if (fate === "too_few_cells") return "Too few of the dataset's cells detect it (--min-cells-per-gene).";
  return fate === "working" || !genes.rowCount ? hint : `It is not among the analysed genes. ${hint}`;
};

netmox.widgets.networks = async (root, datasetIndex) => {
  const { createElement, createMenu, formatCount, getState, joinNodes } = netmox;
  const { methods, edgeLimit } = netmox.data;
  const dataset = await netmox.loadDataset(netmox.data.datasets[datasetIndex]);
  const groupNetworks = dataset.networks.filter(({ group }) => group !== undefined);
  const searchGene = (gene) => netmox.setState({ "networks.gene": gene }, { anchor: "networks" });
  const isListed = (edge) => Boolean(edge.validation || edge.chip);
  const getGraphWidth = () => root.closest("section").clientWidth - (matchMedia("(max-width: 900px)").matches ? 0 : 320);

  const SCOPES = ["This network", "All groups", "All groups and methods"];
  const SUPPORT_FILTERS = { "Any edge": () => true, "Listed in a database": isListed, "Not listed": (edge) => edge.status && !isListed(edge) };
  const sizes = [...[25, 50, 100, 200].filter((count) => count < edgeLimit), edgeLimit].map(String);
  const defaultGroup = groupNetworks.find(({ method, edgeCount }) => method === methods[0].name && edgeCount)?.group;
  const groupMenu = createMenu(dataset.groupNoun, "networks.group", dataset.groups.map(({ name }) => name), defaultGroup);
  const methodMenu = createMenu("Method", "networks.method", methods.map(({ name }) => name));
  const sizeMenu = createMenu("Edges drawn", "networks.size", sizes, sizes[Math.min(getGraphWidth() < 600 ? 0 : 2, sizes.length - 1)]);
  const scopeMenu = createMenu("List", "networks.scope", SCOPES);
  const supportMenu = createMenu("Evidence", "networks.support", Object.keys(SUPPORT_FILTERS));
  const searchInput = createElement("input", { type: "search", name: "gene", placeholder: "A TF or a target", autocomplete: "off", input: () => searchGene(searchInput.value) });
  const searchControl = createElement("label", { class: "control" }, createElement("span", {}, "Search a gene"), searchInput);
  const [graphContainer, legend] = [createElement("div"), createElement("figcaption")];
  const panel = createElement("div", { class: "panel", tabindex: -1, "aria-live": "polite" });
  const table = netmox.createDataTable("networks.sort", "edges");
  root.append(
    createElement("div", { class: "controls" }, groupMenu.element, methodMenu.element, sizeMenu.element, searchControl),
    createElement("div", { class: "browser" }, createElement("figure", {}, graphContainer, legend), panel),
    createElement("h3", {}, "Edges and their evidence"),
    createElement("div", { class: "controls" }, scopeMenu.element, supportMenu.element),
    table.element,
  );

  const degrees = dataset.getTable("degrees").getRows();
  const geneNames = degrees.map(({ gene }) => gene);
  const getEdges = (network, gene) => dataset.getTable(network.table).getRows(gene, ...(gene ? ["source", "target"] : []));
  const createGeneButton = (gene) => createElement("button", { click: () => showGene(gene) }, gene);
  const createGeneLink = (gene, network) => netmox.createRegulatorLink(dataset, gene, netmox.getTargetsState(network));

  function readSelection() {
    const [group, method, query] = [groupMenu.update(), methodMenu.update(), getState("networks.gene").trim()];
    const network = groupNetworks.find((candidate) => candidate.group === group && candidate.method === method);
    return { group, method, network, gene: query && (netmox.findName(geneNames, query) ?? query) };
  }

  function countGeneEdges(network, gene) {
    const { targetCount, regulatorCount } = netmox.countEdges(dataset, network, gene);
    return gene ? targetCount + regulatorCount : network.edgeCount;
  }

  // Search `gene`, and bring its panel into view: on a phone it is below the graph.
  function showGene(gene) {
    searchGene(gene);
    panel.focus({ preventScroll: true });
    panel.scrollIntoView({ block: "nearest" });
  }

  function explainEmptyGraph({ group, network, gene }) {
    if (!network) return `${group} has no network: ${dataset.groups.find(({ name }) => name === group).skipped || "this method was not run"}.`;
    if (!network.edgeCount) return `This network has no edges${network.note ? `: ${network.note}` : ""}.`;
    if (countGeneEdges(network, gene)) return `To limit its size, this page omits the edges of ${gene}. ${network.path} has them.`;
    return `“${gene}” is not in this network. ${netmox.explainMissingGene(dataset, gene)}`;
  }

  function renderGraph(selection) {
    const { group, method, network, gene } = selection;
    const size = Number(sizeMenu.update());
    const edges = network ? getEdges(network, gene).slice(0, size) : [];
    legend.replaceChildren();
    if (!edges.length) return graphContainer.replaceChildren(createElement("p", { class: "absent" }, explainEmptyGraph(selection)));
    const getHref = (name) => dataset.regulatorSet.has(name) && createGeneLink(name, network).getAttribute("href");
    const { color } = methods.find(({ name }) => name === method);
    const graph = netmox.renderGraph({ edges, hubs: network.hubs, color, width: getGraphWidth(), getHref, onSelect: showGene });
    const total = countGeneEdges(network, gene);
    const subject = `${edges.length < total ? `The best ${edges.length} of` : "All"} ${formatCount(total, "edge")}${gene && ` of ${gene}`}`;
    graphContainer.replaceChildren(graph.element);
    legend.append(
      `${subject} ${edges.length > 1 ? "are" : "is"} drawn. Outlined genes have targets here${network.hubs.length ? ", and dark ones are hubs" : ""}. `,
      edges.some(isListed) ? "A dark line is listed in a validation or ChIP set. " : "",
      "A dashed line is a negative correlation. Distances have no meaning. ",
      graph.hasTargetLabels ? "" : "Draw fewer edges to see the targets' names. ",
      netmox.createSaveButton(`${group}, ${method}: ${subject}`, () => graph.element),
    );
  }

  function createOverview(network) {
    const column = `${network.table} targets`;
    const rows = degrees.filter((row) => row[column]).sort((a, b) => b[column] - a[column]).slice(0, 14);
    return [
      createElement("p", {}, "Click a TF for its targets, or another gene for its regulators."),
      createElement("p", { class: "note" }, "The TFs with the most targets in this network:"),
      createElement("p", { class: "chips" }, ...rows.map((row) => createElement("span", {}, createGeneLink(row.gene, network), ` ${row[column].toLocaleString("en")}`))),
    ];
  }

  function createGeneDetails(network, gene) {
    const { targetCount, regulatorCount } = netmox.countEdges(dataset, network, gene);
    const regulators = dataset.getTable(network.table).getRows(gene, "target").map(({ source }) => createGeneLink(source, network));
    const otherGroups = groupNetworks.filter((other) => other !== network && other.method === network.method && countGeneEdges(other, gene)).map(({ group }) => group);
    const similarGenes = netmox.listSimilarNames(geneNames, gene).filter((name) => name !== gene && countGeneEdges(network, name));
    const isTf = dataset.regulatorSet.has(gene);
    const counts = `${isTf ? `${formatCount(targetCount, "target")} and ` : ""}${formatCount(regulatorCount, "regulator")} in this network.`;
    const createParagraph = (className, lead, nodes) => (nodes.length ? createElement("p", { class: className }, lead, ...nodes) : "");
    return [
      createElement("h3", {}, isTf ? createGeneLink(gene, network) : gene),
      createElement("p", { class: "counts" }, targetCount + regulatorCount ? counts : "Not in this network."),
      createParagraph("regulators", regulators.length < regulatorCount ? `The ${regulators.length} regulators on this page: ` : "Regulators, best first: ", joinNodes(regulators)),
      createParagraph("note", "It has edges in ", otherGroups.length ? [`${otherGroups.join("; ")}.`] : []),
      createParagraph("note", "Other genes: ", targetCount + regulatorCount ? [] : similarGenes.map(createGeneButton)),
      createElement("button", { click: () => showGene("") }, "Show the whole network"),
    ];
  }

  function renderTable() {
    const { method, network, gene } = readSelection();
    const scope = SCOPES.indexOf(scopeMenu.update());
    const networks = groupNetworks.filter((other) => [other === network, other.method === method, true][scope]);
    const columnNames = new Set([...networks.flatMap((other) => dataset.getTable(other.table).columnNames), ...["group", "method"].slice(0, scope)]);
    const columns = [...new Set([...["source", "target", "group", "method", "rank", "status"].filter((name) => columnNames.has(name)), ...columnNames])];
    const edges = networks.flatMap((other) => getEdges(other, gene));
    const total = networks.reduce((sum, other) => sum + countGeneEdges(other, gene), 0);
    const filter = SUPPORT_FILTERS[supportMenu.update()];
    supportMenu.element.hidden = !columnNames.has("status");
    const notes = [
      edges.length < total ? `To limit its size, this page holds ${edges.length.toLocaleString("en")} of the ${total.toLocaleString("en")} in ${scope ? "networks/" : network.path}.` : "",
      edges.some(({ rank }) => rank > edgeLimit) ? `Beyond rank ${edgeLimit}, the status and most parts of the weight are blank.` : "",
      edges.length ? "Click a heading to sort." : "",
    ];
    const rows = (supportMenu.element.hidden ? edges : edges.filter(filter)).sort((a, b) => a.rank - b.rank);
    table.update({ dataset, columns, rows, noun: "edge", note: notes.join(" "), pinnedCount: 2, pageSize: gene ? undefined : 100 });
  }

  const selectionKeys = ["networks.group", "networks.method", "networks.gene"];
  netmox.watchState([...selectionKeys, "networks.size"], () => {
    const selection = readSelection();
    const { network, gene } = selection;
    if (searchInput.value !== getState("networks.gene")) searchInput.value = getState("networks.gene");
    renderGraph(selection);
    panel.hidden = !network?.edgeCount;
    if (!panel.hidden) panel.replaceChildren(...(gene ? createGeneDetails(network, gene) : createOverview(network)));
  });
  netmox.watchState([...selectionKeys, "networks.scope", "networks.support"], renderTable);
  addEventListener("keydown", (event) => event.key === "Escape" && !event.defaultPrevented && getState("networks.gene") && searchGene(""));
};
