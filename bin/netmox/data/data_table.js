"use strict";
// Sortable tables, menus and links that the widgets of a run's report share. Names are inserted only as text nodes.
{
  const { createElement } = netmox;
  const ROW_INCREMENT = 1000;

  netmox.formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
  netmox.joinNodes = (nodes, separator = ", ") => nodes.flatMap((node, index) => (index ? [separator, node] : [node]));

  // Return the one of `names` that equals `query`, preferring the same letter case, or undefined.
  netmox.findName = (names, query) => (names.includes(query) ? query : names.find((name) => name.toLowerCase() === query.toLowerCase()));
  netmox.listSimilarNames = (names, query) => names.filter((name) => name.toLowerCase().startsWith(query.toLowerCase())).sort().slice(0, 12);

  // Format the address that sets `state` within `dataset`.
  netmox.formatDatasetAddress = (dataset, anchor, state) =>
    netmox.formatAddress(anchor, netmox.data.datasets.length > 1 ? { dataset: dataset.name, ...state } : state);

  netmox.createRegulatorLink = (dataset, name, state = {}) => createElement("a", { href: netmox.formatDatasetAddress(dataset, "", { regulator: name, ...state }) }, name);

  // Return the state with which a regulator's view lists its targets in `network`, one of a dataset's `networks`.
  netmox.getTargetsState = ({ group, method }) => ({ "regulator.targets": `group ${group}`, "regulator.method": method });

  // Create a labelled menu of `values` that stores its selection under `key`. Its `update()` applies the state.
  netmox.createMenu = (label, key, values, defaultValue) => {
    const change = () => netmox.setState({ [key]: menu.value }, { anchor: netmox.findAnchor(menu) });
    const menu = createElement("select", { name: key.split(".").at(-1), change }, ...values.map((value) => createElement("option", { value }, value)));
    const element = createElement("label", { class: "control" }, createElement("span", {}, label), menu);
    element.hidden = values.length < 2;
    return { element, update: () => (netmox.selectOption(menu, key, defaultValue), menu.value) };
  };

  const formatNumber = (value) => (Number.isInteger(value) ? String(value) : Math.abs(value) < 0.001 ? value.toExponential(2) : value.toPrecision(3));

  function formatCell(dataset, row, column) {
    const value = row[column] ?? "";
    if (value === "" || value instanceof Node) return value;
    if (column === "source" || (column === "target" && dataset.regulatorSet.has(value))) {
      return netmox.createRegulatorLink(dataset, value, row.group === undefined ? {} : netmox.getTargetsState(row));
    }
    if (column === "status") return netmox.data.statusLabels[value];
    if (column === "promoter_rank" || column === "site_rank") return `top ${Number((100 * value).toPrecision(3))}%`;
    return typeof value === "number" ? formatNumber(value) : value;
  }

  // Create a table that stores its order under `sortKey`, as "column" or, descending, "-column".
  // Sorting replaces only its rows, so a heading keeps the focus.
  netmox.createDataTable = (sortKey, className) => {
    const [headerRow, body, caption, glossary] = ["tr", "tbody", "span", "ul"].map((tag) => createElement(tag));
    const scroller = createElement("div", { class: "scroll rows", tabindex: 0 }, createElement("table", {}, createElement("thead", {}, headerRow), body));
    const moreButton = createElement("button", { class: "save", click: showMoreRows }, "Show more");
    const details = createElement("details", {}, createElement("summary", {}, "What the columns mean"), glossary);
    const element = createElement("figure", { class: className }, scroller, createElement("figcaption", {}, caption, " ", moreButton), details);
    let [content, rowLimit, classes] = [null, 0, []];

    function showMoreRows() {
      rowLimit += ROW_INCREMENT;
      renderRows();
      if (moreButton.hidden) scroller.focus({ preventScroll: true });
    }

    function createHeading(column, index) {
      const sortRows = () => netmox.setState({ [sortKey]: netmox.getState(sortKey) === column ? `-${column}` : column }, { anchor: netmox.findAnchor(element) });
      const button = createElement("button", { click: sortRows, title: netmox.data.columnDescriptions[column] ?? "" }, column.replaceAll("_", " "));
      return createElement("th", { class: classes[index] }, button);
    }

    function renderRows() {
      const { dataset, columns, rows, noun, note } = content;
      const [, minus, sortColumn] = /^(-?)(.*)$/s.exec(netmox.getState(sortKey));
      const getSortValue = (row) => row[sortColumn]?.textContent ?? row[sortColumn] ?? "";
      const compareValues = (a, b) => (a === "") - (b === "") || (minus ? -1 : 1) * ((a > b) - (a < b));
      const sortedRows = columns.includes(sortColumn) ? rows.toSorted((a, b) => compareValues(getSortValue(a), getSortValue(b))) : rows;
      const createRow = (row) => createElement("tr", {}, ...columns.map((column, index) => createElement("td", { class: classes[index] }, formatCell(dataset, row, column))));
      body.replaceChildren(...sortedRows.slice(0, rowLimit).map(createRow));
      columns.forEach((column, index) => headerRow.children[index].setAttribute("aria-sort", column !== sortColumn ? "none" : minus ? "descending" : "ascending"));
      moreButton.hidden = rows.length <= rowLimit;
      caption.textContent = `${moreButton.hidden ? "" : `The first ${rowLimit.toLocaleString("en")} of `}${netmox.formatCount(rows.length, noun)}. ${note}`;
      netmox.layOutScroller(scroller);
    }

    // Show the `columns` of `rows`, which are of `dataset`. The caption counts them as `noun`, and ends with `note`.
    function update({ dataset, columns, rows, noun, note = "", pinnedCount = 1, pageSize = ROW_INCREMENT }) {
      [content, rowLimit] = [{ dataset, columns, rows, noun, note }, pageSize];
      classes = columns.map((column) => (rows.some((row) => typeof row[column] === "number") ? "number" : ""));
      headerRow.replaceChildren(...columns.map(createHeading));
      const { columnDescriptions, statusDescriptions, statusLabels } = netmox.data;
      const statuses = columns.includes("status") ? Object.keys(statusLabels).filter((status) => rows.some((row) => row.status === status)) : [];
      const descriptions = [
        ...columns.filter((column) => column in columnDescriptions).map((column) => `${column}: ${columnDescriptions[column]}.`),
        ...statuses.map((status) => `${statusLabels[status]}: ${statusDescriptions[status]}. The tables call this status ${status}.`),
      ];
      glossary.replaceChildren(...descriptions.map((text) => createElement("li", {}, text)));
      [scroller.hidden, details.hidden] = [!rows.length, !rows.length || !descriptions.length];
      scroller.dataset.pinned = pinnedCount;
      scroller.scrollTop = 0;
      renderRows();
    }

    netmox.observeScroller(scroller);
    netmox.watchState([sortKey], () => content && renderRows());
    return { element, update };
  };
}
