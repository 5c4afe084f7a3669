"use strict";
// The table of the edges to test, with filters.

netmox.widgets.shortlist = async (root, datasetIndex) => {
  const dataset = await netmox.loadDataset(netmox.data.datasets[datasetIndex]);
  const shortlist = dataset.getTable("shortlist");
  const edges = shortlist.getRows();
  const listValues = (column) => [...new Set(edges.flatMap((edge) => edge[column] ?? []))].sort();
  const statusLabels = listValues("status").map((status) => netmox.data.statusLabels[status]);
  const filters = [
    ["TF", "shortlist.tf", listValues("source"), (edge) => edge.source],
    ["Strongest within", "shortlist.within", listValues("within"), (edge) => edge.within],
    ["Databases", "shortlist.status", statusLabels, (edge) => netmox.data.statusLabels[edge.status]],
  ].map(([label, key, values, getValue]) => ({ key, getValue, menu: netmox.createMenu(label, key, ["(any)", ...values]) }));
  const table = netmox.createDataTable("shortlist.sort", "shortlist");
  root.append(netmox.createElement("div", { class: "controls" }, ...filters.map(({ menu }) => menu.element)), table.element);

  netmox.watchState(filters.map(({ key }) => key), () => {
    const values = filters.map(({ menu }) => menu.update());
    const rows = edges.filter((edge) => filters.every(({ getValue }, index) => ["(any)", getValue(edge)].includes(values[index])));
    const note = edges.length < shortlist.publishedCount ? `This page holds the best ${edges.length} of the ${shortlist.publishedCount} in shortlist.tsv.` : "";
    table.update({ dataset, columns: shortlist.columnNames, rows, noun: "edge", note, pinnedCount: 2, pageSize: 100 });
  });
};
