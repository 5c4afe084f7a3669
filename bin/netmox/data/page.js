"use strict";
// The page's state, its menus, and its lazily rendered widgets. The state is in the address: #anchor?key=value&key=value.
window.netmox = { widgets: {}, data: JSON.parse(document.getElementById("page-data").textContent) };

// Create an element; "svg:" prefixes an SVG tag. A function in `attributes` becomes an event listener.
netmox.createElement = (tag, attributes = {}, ...children) => {
  const element = tag.startsWith("svg:") ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4)) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
};

netmox.formatAddress = (anchor, state) => `#${anchor}?${new URLSearchParams(state)}`.replace(/\?$/, "");
netmox.findAnchor = (element) => element.closest("section")?.id;

{
  const parseAddress = (hash) => {
    const [, anchor, query] = /^#?([^?]*)\??(.*)$/s.exec(hash);
    return { anchor, state: new URLSearchParams(query) };
  };
  const watchers = [];
  let address = parseAddress(location.hash);

  const notifyWatcher = (watcher) => {
    const snapshot = JSON.stringify(watcher.keys.map(netmox.getState));
    if (snapshot === watcher.snapshot) return;
    watcher.snapshot = snapshot;
    watcher.callback();
  };
  const scrollToAnchor = () => document.getElementById(address.anchor)?.scrollIntoView();

  netmox.getState = (key) => address.state.get(key) ?? "";

  // Call `callback` now, and whenever the value of one of `keys` changes.
  netmox.watchState = (keys, callback) => {
    watchers.push({ keys, callback });
    notifyWatcher(watchers.at(-1));
  };

  // Apply `changes`, in which "" removes a key. Setting "a" also removes "a.b", which described the previous "a".
  netmox.setState = (changes, { anchor = address.anchor, addsHistoryEntry = false } = {}) => {
    const isRetained = ([key]) => !(key in changes || key.split(".")[0] in changes);
    const entries = [...[...address.state].filter(isRetained), ...Object.entries(changes)].filter(([, value]) => value !== "");
    address = { anchor, state: new URLSearchParams(entries) };
    const url = Object.assign(new URL(location.href), { hash: netmox.formatAddress(anchor, entries) });
    history[addsHistoryEntry ? "pushState" : "replaceState"]({}, "", url);
    watchers.forEach(notifyWatcher);
  };

  // Merge the address `href` into the state, and scroll to its anchor if it has one.
  netmox.followLink = (href) => {
    const { anchor, state } = parseAddress(href);
    netmox.setState(Object.fromEntries(state), { anchor: anchor || address.anchor, addsHistoryEntry: true });
    if (anchor) scrollToAnchor();
  };

  // Apply the browser's address. A history entry with a state was visited before, so the browser restores its position.
  netmox.loadAddress = () => {
    address = parseAddress(location.hash);
    watchers.forEach(notifyWatcher);
    if (!history.state) scrollToAnchor();
    history.replaceState({}, "");
  };
}

// Select the option of `menu` that the state's `key` names, or else its `defaultValue`, or else its first.
netmox.selectOption = (menu, key, defaultValue) => {
  const values = [...menu.options].map(({ value }) => value);
  menu.selectedIndex = Math.max(values.indexOf(values.includes(netmox.getState(key)) ? netmox.getState(key) : defaultValue), 0);
};

// Flag a `container` that scrolls horizontally. Narrow its table's pinned columns if they would cover the others.
netmox.layOutScroller = (container) => {
  const pinnedHeadings = [...container.querySelectorAll("th")].slice(0, Number(container.dataset.pinned ?? 0));
  const isOverflowing = () => container.scrollWidth > container.clientWidth + 2;
  container.classList.remove("narrowed");
  const pinnedWidth = pinnedHeadings.reduce((sum, cell) => sum + cell.offsetWidth, 0);
  container.classList.toggle("narrowed", isOverflowing() && pinnedWidth > 0.6 * container.clientWidth);
  container.classList.toggle("overflowing", isOverflowing());
  if (pinnedHeadings.length > 1) container.style.setProperty("--first-column-width", `${pinnedHeadings[0].offsetWidth}px`);
};

{
  const payloads = new WeakMap();
  const resizeObserver = new ResizeObserver((entries) => requestAnimationFrame(() => entries.forEach(({ target }) => netmox.layOutScroller(target))));
  const viewportObserver = new IntersectionObserver(
    (entries) => entries.forEach(({ isIntersecting, target }) => isIntersecting && netmox.renderWidget(target)),
    { rootMargin: "300px" },
  );
  netmox.observeScroller = (container) => resizeObserver.observe(container);

  // Render the widget `element` from `payload` when it approaches the viewport, so that a long page opens quickly.
  netmox.observeWidget = (element, payload) => {
    payloads.set(element, payload);
    viewportObserver.observe(element);
  };

  netmox.renderWidget = async (element) => {
    if (!payloads.has(element)) return;
    const payload = payloads.get(element) ?? JSON.parse(element.removeChild(element.firstChild).textContent);
    payloads.delete(element);
    viewportObserver.unobserve(element);
    await netmox.widgets[element.dataset.widget](element, payload);
    element.dataset.drawn = "";
  };
}

addEventListener("DOMContentLoaded", () => {
  const selectAll = (selector) => [...document.querySelectorAll(selector)];
  for (const menu of selectAll("select[data-state]")) {
    const [key, options] = [menu.dataset.state, menu.closest(".dropdown").querySelectorAll(":scope > .option")];
    menu.addEventListener("change", () => netmox.setState({ [key]: menu.value }, { anchor: netmox.findAnchor(menu) }));
    netmox.watchState([key], () => {
      netmox.selectOption(menu, key);
      options.forEach((option, index) => (option.hidden = index !== menu.selectedIndex));
    });
  }

  const collapsibles = selectAll("main details");
  netmox.watchState(["open"], () => {
    const indices = netmox.getState("open").split("-");
    collapsibles.forEach((element, index) => (element.open = indices.includes(String(index))));
  });
  const storeOpenIndices = ({ target }) => {
    const open = collapsibles.flatMap((element, index) => (element.open ? [index] : [])).join("-");
    if (open !== netmox.getState("open")) netmox.setState({ open }, { anchor: netmox.findAnchor(target) });
  };
  collapsibles.forEach((element) => element.addEventListener("toggle", storeOpenIndices));

  // An SVG element is a link if it has data-href.
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#'], [data-href]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    netmox.followLink(link.dataset.href ?? link.getAttribute("href"));
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !event.target.dataset.href) return;
    event.preventDefault();
    netmox.followLink(event.target.dataset.href);
  });
  addEventListener("hashchange", netmox.loadAddress);
  addEventListener("beforeprint", () => selectAll("[data-widget]").filter((element) => element.offsetParent).forEach(netmox.renderWidget));

  selectAll("main [data-widget]").forEach((element) => netmox.observeWidget(element));
  selectAll("main .scroll").forEach(netmox.observeScroller);
  netmox.loadAddress();
});
