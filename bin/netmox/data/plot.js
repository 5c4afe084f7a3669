"use strict";
// Plotly figures, and the export of any figure as a titled SVG file.

// Create a button that saves the SVG element from `getSvg` under `title`, and the names of the enclosing menus' options.
netmox.createSaveButton = (title, getSvg) => {
  const { createElement } = netmox;
  const saveSvg = async ({ target: button }) => {
    const optionNames = [];
    for (let parent = button; (parent = parent.parentElement.closest("[data-name]")); ) optionNames.unshift(parent.dataset.name);
    const fullTitle = [...optionNames.filter((name) => !title.endsWith(` ${name}`)), title].join(", ");
    const content = (await getSvg()).cloneNode(true);
    const { width, height } = content.viewBox.baseVal;
    Object.entries({ y: 36, width, height }).forEach(([name, value]) => content.setAttribute(name, value));
    const svg = createElement(
      "svg:svg",
      { width: Math.max(width, 20 + 8 * fullTitle.length), height: height + 36 },
      createElement("svg:title", {}, fullTitle),
      createElement("svg:rect", { width: "100%", height: "100%", fill: "white" }),
      createElement("svg:text", { x: 10, y: 22, "font-family": "Helvetica, Arial, sans-serif", "font-size": 14, "font-weight": 700 }, fullTitle),
      content,
    );
    const href = URL.createObjectURL(new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" }));
    createElement("a", { href, download: `${fullTitle.replace(/[^\p{L}\p{N}+-]+/gu, "_").replace(/^_|_$/g, "").slice(0, 160)}.svg` }).click();
  };
  return createElement("button", { class: "save", click: saveSvg }, "Save as SVG");
};

{
  const AXIS = { automargin: true, gridcolor: "#eceff3", linecolor: "#aab2bd", zerolinecolor: "#aab2bd", title: { standoff: 8 } };
  const CONFIG = { responsive: true, displaylogo: false, typesetMath: false, modeBarButtons: [["resetScale2d"]] };

  // Make the label and the marks of each category of `axis` follow its entry of `hrefs`.
  function linkCategories(element, { axis, hrefs }) {
    const linkTicks = () => {
      for (const tick of element.querySelectorAll(`.${axis}tick`)) {
        const attributes = { "data-href": hrefs[tick.__data__.x], role: "link", tabindex: 0 };
        Object.entries(attributes).forEach(([name, value]) => tick.querySelector("text").setAttribute(name, value));
      }
    };
    linkTicks();
    element.classList.add("linked");
    element.on("plotly_afterplot", linkTicks);
    element.on("plotly_click", ({ points: [point] }) => netmox.followLink(hrefs[element.layout[`${axis}axis`].categoryarray.indexOf(point[axis])]));
  }

  // Keep the row labels of the plot `element` in view, on an opaque backdrop, while its container scrolls horizontally.
  function pinRowLabels(element) {
    const layer = element.querySelector(".yaxislayer-above");
    if (!layer.querySelector(".backdrop")) {
      const { x, width } = layer.getBBox();
      layer.prepend(netmox.createElement("svg:rect", { class: "backdrop", x: -1, width: x + width + 3, height: "100%", fill: "white" }));
    }
    layer.setAttribute("transform", `translate(${element.parentElement.scrollLeft})`);
  }

  netmox.widgets.plot = async (element, { data, layout, title, links }) => {
    const template = {
      layout: {
        font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#1c2430" },
        colorway: ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#ddcc77"],
        margin: { l: 10, r: 14, t: layout.title ? 44 : 28, b: 10 },
        title: { x: 0, xref: "container", font: { size: 13 } },
        legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom" },
        hoverlabel: { namelength: -1 },
        xaxis: AXIS,
        yaxis: AXIS,
      },
    };
    const axisTitles = [layout.yaxis, layout.xaxis].flatMap((axis) => axis?.title?.text ?? []).join(" by ");
    const defaultTitle = () => [element.closest("section").querySelector("h2").textContent, axisTitles].filter(Boolean).join(": ");
    const exportSvg = async () => {
      const text = await Plotly.toImage(element, { format: "svg", imageDataOnly: true, width: null, height: null });
      return new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
    };
    element.closest("figure").querySelector("figcaption").append(" ", netmox.createSaveButton(title || defaultTitle(), exportSvg));
    // On a phone, a drag must scroll the page.
    const dragmode = matchMedia("(pointer: coarse), (max-width: 600px)").matches ? false : "zoom";
    await Plotly.react(element, data, { template, dragmode, ...layout }, CONFIG);
    if (links) linkCategories(element, links);
    element.parentElement.addEventListener("scroll", () => pinRowLabels(element));
  };
}
