"use strict";
// The figures of a regulator's view: its motif, and its expression and activity by label, embedding bin and pseudotime.
{
  const { createElement } = netmox;
  const [EXPRESSION_COLOR, UP_COLOR, DOWN_COLOR] = ["#596474", "#c24e00", "#0072b2"];
  const ACTIVITY_COLORS = [[0, "#dfe3e9"], [0.35, "#f6cf7d"], [0.7, "#d55e00"], [1, "#661100"]];
  const MAX_EMBEDDING_LABELS = 16;
  // Each base's colour, and its outline in a box of 100 x 100.
  const GLYPHS = {
    A: ["#009e73", "M0,100L38,0H62L100,100H78L69,74H31L22,100ZM37,56H63L50,18Z"],
    C: ["#0072b2", "M100,28C92,9 75,0 52,0C20,0 0,20 0,50S20,100 52,100C75,100 92,91 100,72L80,65C75,77 65,83 52,83C33,83 22,70 22,50S33,17 52,17C65,17 75,23 80,35Z"],
    G: ["#e69f00", "M98,26C90,9 74,0 52,0C20,0 0,20 0,50S20,100 52,100C72,100 88,94 100,84V46H52V62H79V75C72,80 63,83 52,83C33,83 22,70 22,50S33,17 52,17C64,17 73,22 78,33Z"],
    T: ["#d55e00", "M0,0H100V18H61V100H39V18H0Z"],
  };

  const escapeMarkup = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
  const shortenLabel = (text) => escapeMarkup(text.length > 20 ? `${text.slice(0, 12)}…${text.slice(-7)}` : text);
  const createAxis = (text, properties = {}) => ({ title: { text }, ...properties });

  function createPlot({ data, layout, title, caption, height }) {
    const plot = createElement("div", { class: "plot", "data-widget": "plot", style: `height: ${height}px` });
    netmox.observeWidget(plot, { data, layout, title });
    return createElement("figure", {}, createElement("div", {}, plot), createElement("figcaption", {}, caption));
  }

  // Draw the motif `motifId` of `tf` from `positions`, its rows of motifs.tsv. A stack's height is its information in bits.
  netmox.createLogo = (tf, motifId, positions) => {
    const [columnWidth, bitHeight, left, top] = [22, 34, 26, 6];
    const baseline = top + 2 * bitHeight;
    const createLabel = (x, y, text) => createElement("svg:text", { x, y, "text-anchor": "middle", "font-size": 10, fill: "#596474" }, text);
    const stacks = positions.flatMap((row, index) => {
      const bases = Object.keys(GLYPHS).filter((base) => row[base] > 0).sort((a, b) => row[a] - row[b]);
      const bits = Math.max(bases.reduce((sum, base) => sum + row[base] * Math.log2(row[base]), 2), 0);
      let y = baseline;
      const letters = bases.map((base) => {
        const [[fill, d], height] = [GLYPHS[base], row[base] * bits * bitHeight];
        const transform = `translate(${left + index * columnWidth},${(y -= height)}) scale(${(columnWidth - 2) / 100},${height / 100})`;
        return createElement("svg:path", { d, fill, transform, "fill-rule": "evenodd" });
      });
      return [...letters, createLabel(left + (index + 0.45) * columnWidth, baseline + 13, index + 1)];
    });
    const consensus = positions.map((row) => Object.keys(GLYPHS).reduce((best, base) => (row[base] > row[best] ? base : best))).join("");
    const width = left + positions.length * columnWidth;
    const attributes = { class: "logo", role: "img", "aria-label": consensus, viewBox: `0 0 ${width} ${baseline + 17}`, "font-family": "Helvetica, Arial, sans-serif" };
    const axis = createElement("svg:path", { d: `M${left - 5},${top}V${baseline}`, stroke: "#aab2bd" });
    const svg = createElement("svg:svg", attributes, axis, createLabel(12, top + 6, 2), createLabel(9, top + bitHeight + 4, "bits"), createLabel(12, baseline, 0), ...stacks);
    const saveButton = netmox.createSaveButton(`Motif ${motifId} of ${tf}`, () => svg);
    return createElement("figure", {}, createElement("div", { style: `max-width: ${width}px` }, svg), createElement("figcaption", {}, `Motif ${motifId}. `, saveButton));
  };

  // Place each large cell type's or group's name on the bin around which its cells are densest.
  function annotateLabels(bins) {
    const sumCells = (members, getValue = () => 1) => members.reduce((sum, bin) => sum + bin.cells * getValue(bin), 0);
    const types = [...Map.groupBy(bins.filter((bin) => bin.label), (bin) => bin.label)].sort(([, a], [, b]) => sumCells(b) - sumCells(a));
    return types.slice(0, MAX_EMBEDDING_LABELS).map(([name, members]) => {
      const densities = members.map((centre) => sumCells(members, (bin) => 1 / (9 + (bin.column - centre.column) ** 2 + (bin.row - centre.row) ** 2)));
      const { column, row } = members[densities.indexOf(Math.max(...densities))];
      return { x: column, y: row, text: shortenLabel(name), showarrow: false, font: { size: 10 }, bgcolor: "rgba(255,255,255,0.65)", borderpad: 0 };
    });
  }

  // Plot the mean `scores` of the regulon `tf` in `bins`, the rows of embedding_bins.tsv.
  netmox.plotEmbedding = (tf, bins, scores) => {
    const [columnCount, rowCount] = ["column", "row"].map((axis) => 1 + Math.max(...bins.map((bin) => bin[axis])));
    const [z, hovertext] = [null, ""].map((value) => Array.from({ length: rowCount }, () => Array(columnCount).fill(value)));
    bins.forEach((bin, index) => {
      z[bin.row][bin.column] = scores[index].mean;
      hovertext[bin.row][bin.column] = `${scores[index].mean.toPrecision(2)} in ${bin.cells} cells${bin.label ? `, most often ${escapeMarkup(bin.label)}` : ""}`;
    });
    const colorbar = { title: { text: "AUCell", side: "right" }, thickness: 10, outlinewidth: 0, len: 0.6 };
    const axis = { visible: false, constrain: "domain" };
    return createPlot({
      data: [{ type: "heatmap", z, hovertext, hoverinfo: "text", hoverongaps: false, colorscale: ACTIVITY_COLORS, colorbar }],
      layout: { xaxis: axis, yaxis: { ...axis, scaleanchor: "x" }, margin: { t: 4, b: 4 }, annotations: annotateLabels(bins) },
      title: `Activity of ${tf} on ${bins[0].embedding}`,
      caption: `The regulon's mean AUCell score in bins of ${bins[0].embedding}.`,
      height: 300,
    });
  };

  // Plot the rows `bins` of aucell_by_pseudotime.tsv for the regulon `tf`, as a line per branch.
  netmox.plotPseudotime = (tf, bins) => {
    const createLine = ([branch, rows]) => ({ type: "scatter", mode: "lines+markers", name: escapeMarkup(branch), x: rows.map((row) => row.pseudotime), y: rows.map((row) => row.mean) });
    return createPlot({
      data: [...Map.groupBy(bins, (bin) => bin.branch)].map(createLine),
      layout: { xaxis: createAxis("Pseudotime"), yaxis: createAxis("AUCell", { rangemode: "tozero" }) },
      title: `Activity of ${tf} along pseudotime`,
      caption: "The regulon's mean AUCell score in bins of equal numbers of cells.",
      height: 240,
    });
  };

  // Plot the `expression` and `activity` rows of `tf` in one partition, side by side. Several groups' samples are dots.
  netmox.plotProfile = (tf, labelNoun, expression, activity, note) => {
    const isDotted = new Set([...expression, ...activity].map((row) => row.group)).size > 1;
    const getRowName = (row) => (isDotted ? row.group : row.label);
    const names = [...new Set([...expression, ...activity].map(getRowName))];
    const panels = [
      { rows: expression, column: "mean", title: "Expression", getColor: () => EXPRESSION_COLOR, range: { rangemode: "tozero" } },
      { rows: activity, column: "z", title: "Activity (z)", getColor: (row) => (row.z > 0 ? UP_COLOR : DOWN_COLOR), range: { autorangeoptions: { include: [-0.5, 0.5] } } },
    ].filter(({ rows }) => rows.length);
    const yaxis = { tickvals: names.map((_, index) => index), ticktext: names.map(shortenLabel), range: [names.length - 0.5, -0.5], showgrid: false, zeroline: false, ticklabelstandoff: 5 };
    const layout = { showlegend: false, margin: { t: 4 }, yaxis };
    const data = panels.map(({ rows, column, title, getColor, range }, index) => {
      const suffix = index ? "2" : "";
      layout[`xaxis${suffix}`] = createAxis(title, { ...range, nticks: 4, tickangle: 0, domain: panels.length < 2 ? [0, 1] : [0.55 * index, 0.45 + 0.55 * index] });
      const describeRow = (row) => {
        const detection = column === "mean" ? `<br>detected in ${Number((100 * row.detection_fraction).toPrecision(3))}%` : "";
        return `${escapeMarkup(row.label)}: ${row[column].toPrecision(3)}<br>${netmox.formatCount(row.cells, "cell")}${detection}`;
      };
      const marks = isDotted ? { type: "scatter", mode: "markers", opacity: 0.65, cliponaxis: false } : { type: "bar", orientation: "h" };
      const values = { x: rows.map((row) => row[column]), y: rows.map((row) => names.indexOf(getRowName(row))), hovertext: rows.map(describeRow) };
      return { ...marks, ...values, xaxis: `x${suffix}`, hoverinfo: "text", marker: { color: rows.map(getColor) } };
    });
    const caption = `${isDotted ? "A dot is one sample. " : ""}${note}`;
    return createPlot({ data, layout, title: `${tf} by ${labelNoun}`, caption, height: 62 + (names.length > 6 ? 17 : 26) * names.length });
  };
}
