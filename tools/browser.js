// The checks that browser.py runs inside a page. Each find* function returns a string per fault.

const MIN_CONTRAST = 4.5; // WCAG 2, level AA
const MAX_LABEL_FRACTION = 0.65; // of the scroll container's width; a wider label covers the cells
const MIN_ENLARGEMENT = 2; // the enlarged width of a figure on a phone, over its width in the page

const getExcerpt = (node) => node.textContent.trim().replace(/\s+/g, " ").slice(0, 60);
const queryAll = (selector, root = document) => [...root.querySelectorAll(selector)];

/** Text within `root` whose contrast is under MIN_CONTRAST; one example per pair of colours. */
function findLowContrastText(root = document.body) {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const faults = [];
  const seenColours = new Set();

  // Painting on a canvas makes the browser parse any colour notation and blend translucent layers.
  function computeLuminance(layers) {
    for (const [colour, opacity] of [["white", 1], ...layers]) {
      Object.assign(canvas, { fillStyle: colour, globalAlpha: opacity }).fillRect(0, 0, 1, 1);
    }
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data]
      .map((byte) => byte / 255)
      .map((channel) => (channel <= 0.04045 ? channel / 12.92 : ((channel + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  }

  const backgroundCache = new Map([[null, { layers: [], opacity: 1 }]]);
  function getBackground(element) {
    if (!backgroundCache.has(element)) {
      const style = getComputedStyle(element);
      const parent = getBackground(element.parentElement);
      const opacity = parent.opacity * style.opacity;
      const layers = [...parent.layers];
      if (style.backgroundColor !== "rgba(0, 0, 0, 0)") layers.push([style.backgroundColor, opacity]);
      backgroundCache.set(element, { layers, opacity });
    }
    return backgroundCache.get(element);
  }

  for (const element of [root, ...queryAll("*", root)]) {
    const hasText = [...element.childNodes].some((node) => node instanceof Text && node.data.trim());
    if (!hasText && !element.matches("mjx-math")) continue;
    if (!element.checkVisibility({ opacityProperty: true, visibilityProperty: true })) continue;
    const { layers, opacity } = getBackground(element);
    const textLayers = [...layers, [getComputedStyle(element).color, opacity]];
    if (seenColours.has(String(textLayers))) continue;
    seenColours.add(String(textLayers));
    const luminances = [computeLuminance(layers), computeLuminance(textLayers)];
    const contrast = (Math.max(...luminances) + 0.05) / (Math.min(...luminances) + 0.05);
    if (contrast < MIN_CONTRAST) faults.push(`${getExcerpt(element)} (contrast ${contrast.toFixed(1)})`);
  }
  return faults;
}

/** Low-contrast text while a section, a signature or a source block is the URL's target. */
function findLowContrastTargets() {
  return ["section[id]", "dt[id]", ".viewcode-block[id]"].flatMap((selector) => {
    // The longest one has the most text colours.
    const [target] = queryAll(selector).sort((a, b) => b.textContent.length - a.textContent.length);
    if (!target) return [];
    location.replace(`#${target.id}`);
    const faults = findLowContrastText(target.querySelector(":scope > :is(h1, h2)") ?? target);
    location.replace("#no-target");
    return faults;
  });
}

/** Low-contrast search terms, marked as Sphinx marks them, in prose, in a link and in code. */
function findLowContrastSearchTerms() {
  return ["article p", "article p a", "article p code"].flatMap((selector) => {
    const parent = document.querySelector(selector);
    if (!parent) return [];
    const term = document.createElement("span");
    term.className = "highlighted";
    term.textContent = `search term in ${selector}`;
    parent.append(term);
    const faults = findLowContrastText(term);
    term.remove();
    return faults;
  });
}

/** The search buttons, if none is in the viewport once the sidebar is scrolled to its end. */
function findHiddenSearch() {
  const buttons = queryAll(".search-button__button");
  // The theme scrolls the sidebar to the current page, or restores the previous page's position.
  for (const sidebar of queryAll(".bd-sidebar-primary")) sidebar.scrollTop = sidebar.scrollHeight;
  const isInViewport = (button) => {
    const { x, y, width, height } = button.getBoundingClientRect();
    return button.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  };
  return buttons.length && !buttons.some(isInViewport) ? [`at ${innerWidth} px`] : [];
}

/** Sidebar dialogs that stay open after a click on a link within the same page. */
function findUnclosedSidebars() {
  return queryAll(".sidebar-toggle").flatMap((toggle) => {
    toggle.click();
    const dialog = document.querySelector("dialog[open]");
    const link = dialog?.querySelector("a[href^='#']");
    if (link) {
      // link.click() is at (0, 0), which the theme could take for a click on the backdrop.
      const { x, y } = dialog.getBoundingClientRect();
      link.dispatchEvent(new MouseEvent("click", { bubbles: true, clientX: x + 10, clientY: y + 10 }));
    }
    const faults = link && dialog.open ? [dialog.id] : [];
    dialog?.close();
    return faults;
  });
}

/** Equations that extend outside their container. */
function findClippedEquations() {
  return queryAll(".math")
    .filter((equation) => {
      const content = equation.querySelector("mjx-math")?.getBoundingClientRect();
      const container = equation.getBoundingClientRect();
      return content && (content.left < container.left - 2 || content.right > container.right + 2);
    })
    .map(getExcerpt);
}

/** The cell that identifies a row: the first, unless that is a number before a sentence. */
function getRowLabel(row) {
  const [first, second] = row.cells;
  return first.querySelector(".number") && second?.querySelector(".sentence") ? second : first;
}

/** Tables that, scrolled to the right, hide a row's label or hide the row behind its label. */
function findHiddenRowLabels() {
  return queryAll("article table").flatMap((table) => {
    let container = table;
    while (container && getComputedStyle(container).overflowX === "visible") {
      container = container.parentElement;
    }
    if (!container || container.scrollWidth <= container.clientWidth + 1) return [];
    container.scrollLeft = container.scrollWidth;
    const { left, width } = container.getBoundingClientRect();
    const hiddenLabel = queryAll("tbody tr", table).map(getRowLabel).find((label) => {
      const box = label.getBoundingClientRect();
      return box.left < left - 2 || box.width > MAX_LABEL_FRACTION * width;
    });
    return hiddenLabel ? [getExcerpt(hiddenLabel)] : [];
  });
}

/** Scaled-down images that a click on each of their links does not enlarge in a dialog. */
function findUnenlargeableFigures() {
  function enlargesImage(link, image) {
    // The window's listener runs last, and stops a link that the page left alone from navigating.
    addEventListener("click", (event) => event.preventDefault(), { once: true });
    link.click();
    const dialog = document.querySelector("dialog[open]");
    const enlarged = dialog?.querySelector("img");
    const minWidth = Math.min(MIN_ENLARGEMENT * image.width, image.naturalWidth);
    const isEnlarged = enlarged?.src === image.src && enlarged.offsetWidth >= minWidth;
    dialog?.close();
    return isEnlarged;
  }

  return queryAll("article img")
    .filter((image) => image.width < image.naturalWidth)
    .filter((image) => {
      const links = queryAll("article a").filter((link) => link.href === image.src);
      return !links.length || !links.every((link) => enlargesImage(link, image));
    })
    .map((image) => image.alt || image.src.slice(-60));
}
