"use strict";
// Renders a network as SVG. Gene names are inserted only as text nodes.

let graphCount = 0; // Marker IDs must be unique, since a hidden graph's markers are not drawn.

// Set each node's x and y by a force-directed layout. Initial positions are fixed, so the result is deterministic.
function runForceLayout(nodes, links, aspectRatio) {
  nodes.forEach((node, i) => Object.assign(node, { x: 14 * Math.sqrt(i) * Math.cos(i * 2.4), y: 14 * Math.sqrt(i) * Math.sin(i * 2.4), vx: 0, vy: 0 }));
  const applyForce = (node, dx, dy, factor) => Object.assign(node, { vx: node.vx + dx * factor, vy: node.vy + dy * factor });
  for (let temperature = 1; temperature > 0.01; temperature *= 0.975) {
    for (const { from, to } of links) {
      const [dx, dy] = [to.x - from.x, to.y - from.y];
      const length = Math.hypot(dx, dy) || 1;
      const restLength = from.isTf && to.isTf ? 120 : 34 + 9 * Math.sqrt(from.degree);
      const attraction = (((length - restLength) / length) * temperature) / Math.min(from.degree, to.degree);
      const targetFraction = from.degree / (from.degree + to.degree);
      applyForce(to, dx * attraction, dy * attraction, -targetFraction);
      applyForce(from, dx * attraction, dy * attraction, 1 - targetFraction);
    }
    visitNodePairs(nodes, (a, b, dx, dy) => {
      const repulsion = ((a.isTf && b.isTf ? 160 : 90) * temperature) / Math.max(dx * dx + dy * dy, 25);
      applyForce(a, dx, dy, -repulsion);
      applyForce(b, dx, dy, repulsion);
    });
    for (const node of nodes) {
      node.x += node.vx = 0.6 * (node.vx - (0.2 / aspectRatio) * temperature * node.x);
      node.y += node.vy = 0.6 * (node.vy - 0.2 * aspectRatio * temperature * node.y);
    }
  }
}

function visitNodePairs(nodes, callback) {
  for (let i = 0; i < nodes.length; i++) {
    for (let j = 0; j < i; j++) callback(nodes[i], nodes[j], nodes[j].x - nodes[i].x, nodes[j].y - nodes[i].y);
  }
}

// Scale the positions of `nodes` to `width` x `height`, then separate overlapping labels.
function fitToViewport(nodes, width, height) {
  for (const [axis, size] of [["x", width], ["y", height]]) {
    const values = nodes.map((node) => node[axis]);
    const [min, max] = [Math.min(...values), Math.max(...values)];
    const scale = Math.min((size - 50) / (max - min || 1), 2.6);
    nodes.forEach((node) => (node[axis] = size / 2 + (node[axis] - (min + max) / 2) * scale));
  }
  for (let iteration = 0; iteration < 80; iteration++) {
    visitNodePairs(nodes, (a, b, dx, dy) => {
      const overlap = { x: (a.width + b.width) / 2 + 3 - Math.abs(dx), y: (a.height + b.height) / 2 + 3 - Math.abs(dy) };
      if (overlap.x <= 0 || overlap.y <= 0) return;
      const axis = overlap.x < overlap.y ? "x" : "y";
      const shift = (overlap[axis] / 2) * (b[axis] < a[axis] ? -1 : 1);
      a[axis] -= shift;
      b[axis] += shift;
    });
    for (const node of nodes) {
      node.x = Math.min(Math.max(node.x, node.width / 2 + 2), width - node.width / 2 - 2);
      node.y = Math.min(Math.max(node.y, node.height / 2 + 2), height - node.height / 2 - 2);
    }
  }
}

// Return the point where the line from `node` to `other` crosses the bounding box of `node`.
function findBorderPoint(node, other) {
  const [dx, dy] = [other.x - node.x, other.y - node.y];
  const fraction = Math.min((node.width / 2 + 1) / Math.abs(dx), (node.height / 2 + 1) / Math.abs(dy), 0.5);
  return [(node.x + dx * fraction).toFixed(1), (node.y + dy * fraction).toFixed(1)];
}

// Render `edges` as an SVG element of `width` pixels. A gene is a link if `getHref` gives one. Otherwise, a click passes it to `onSelect`.
netmox.renderGraph = ({ edges, hubs, color, width, getHref, onSelect }) => {
  const { createElement } = netmox;
  const markerPrefix = `head-${++graphCount}`;
  const nodesByName = new Map();
  const getNode = (name) => nodesByName.get(name) ?? nodesByName.set(name, { name, degree: 0 }).get(name);
  const links = edges.map((edge) => ({ edge, from: Object.assign(getNode(edge.source), { isTf: true }), to: getNode(edge.target) }));
  links.forEach(({ from, to }) => (from.degree++, to.degree++));
  const nodes = [...nodesByName.values()].sort((a, b) => b.degree - a.degree);
  const height = Math.min(620, 240 + (2600 * nodes.length) / width);
  const hasTargetLabels = nodes.length * 2400 < width * height;
  for (const node of nodes) {
    node.label = node.isTf || hasTargetLabels ? (node.name.length > 16 ? `${node.name.slice(0, 15)}…` : node.name) : "";
    [node.width, node.height] = node.isTf ? [12 + 8 * node.label.length, 20] : node.label ? [6 + 6.6 * node.label.length, 14] : [8, 8];
  }
  runForceLayout(nodes, links, width / height);
  fitToViewport(nodes, width, height);

  const edgeColors = { known: "#1c2430", other: "#a3abb7" };
  const markerSize = { markerWidth: 7, markerHeight: 7, refX: 7, refY: 3.5, markerUnits: "userSpaceOnUse" };
  const arrowheads = Object.entries(edgeColors).flatMap(([kind, fill]) =>
    Object.entries({ up: "M0,0L7,3.5L0,7Z", down: "M5,0H7V7H5Z" }).map(([sign, d]) =>
      createElement("svg:marker", { id: `${markerPrefix}-${kind}-${sign}`, orient: "auto", ...markerSize }, createElement("svg:path", { d, fill }))));
  for (const link of links) {
    const { edge, from, to } = link;
    link.isKnown = Boolean(edge.validation || edge.chip);
    const kind = link.isKnown ? "known" : "other";
    const style = { stroke: edgeColors[kind], "stroke-width": link.isKnown ? 1.4 : 1, "stroke-dasharray": edge.weight < 0 ? "4 3" : "none" };
    const arrowhead = `url(#${markerPrefix}-${kind}-${edge.weight < 0 ? "down" : "up"})`;
    link.element = createElement("svg:path", { d: `M${findBorderPoint(from, to)}L${findBorderPoint(to, from)}`, "marker-end": arrowhead, ...style });
  }
  for (const node of nodes) {
    const isHub = node.isTf && hubs.includes(node.name);
    const bounds = { x: -node.width / 2, y: -node.height / 2, width: node.width, height: node.height, rx: node.isTf ? 10 : 4 };
    const style = node.isTf ? { fill: isHub ? "#1c2430" : "white", stroke: color, "stroke-width": 2 } : { fill: node.label ? "#eef1f5" : "#596474" };
    const font = { "font-size": node.isTf ? 11.5 : 10, "font-weight": node.isTf ? 700 : 400, fill: isHub ? "white" : "#1c2430" };
    const href = getHref(node.name);
    const action = href ? { role: "link", "data-href": href, tabindex: 0 } : { role: "button", click: () => onSelect(node.name) };
    const listeners = { pointerenter: (event) => event.pointerType === "mouse" && highlightGene(node.name), pointerleave: () => highlightGene(null) };
    node.element = createElement(
      "svg:g",
      { class: "node", transform: `translate(${node.x.toFixed(1)},${node.y.toFixed(1)})`, "aria-label": node.name, ...action, ...listeners },
      createElement("svg:title", {}, node.name),
      createElement("svg:rect", { ...bounds, ...style }),
      createElement("svg:text", { "text-anchor": "middle", dy: "0.35em", ...font }, node.label),
    );
  }
  const attributes = { class: "graph", viewBox: `0 0 ${width} ${height}`, "font-family": "Helvetica, Arial, sans-serif" };
  const shapes = [...links.sort((a, b) => a.isKnown - b.isKnown), ...nodes];
  const element = createElement("svg:svg", attributes, createElement("svg:defs", {}, ...arrowheads), ...shapes.map((shape) => shape.element));
  const highlightGene = (name) => {
    const highlighted = new Set(links.filter(({ edge }) => edge.source === name || edge.target === name).flatMap((link) => [link, link.from, link.to]));
    shapes.forEach((shape) => shape.element.setAttribute("opacity", !highlighted.size || highlighted.has(shape) ? 1 : 0.18));
  };
  return { element, hasTargetLabels };
};
