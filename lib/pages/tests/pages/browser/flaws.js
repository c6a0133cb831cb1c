// Runs in a page, and gives a sentence for each thing that a reader would find wrong with it.
(() => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const box = (element) => element.getBoundingClientRect();
  const words = (element) => JSON.stringify(element.textContent.slice(0, 50));
  const sharedWidth = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left);
  const sharedHeight = (a, b) => Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
  const overlap = (a, b) => sharedWidth(a, b) > 1 && sharedHeight(a, b) > 1;

  function* sidewaysScrolling() {
    const page = document.documentElement;
    if (page.scrollWidth > page.clientWidth) yield `the page is ${page.scrollWidth} pixels wide`;
    for (const cell of all("tbody th, tbody td:not(.bar), dd")) {
      if (cell.scrollWidth > cell.clientWidth + 1) yield `${words(cell)} spills out of its cell`;
    }
  }

  function* foreignMarkup() {
    for (const element of all("script, img, iframe, object, link, [style], [src], [onerror]")) {
      yield `there is a ${element.outerHTML.slice(0, 60)}`;
    }
    if (document.styleSheets.length !== 1) yield "the style sheet is not in force";
  }

  function* brokenLinks() {
    for (const href of all("a[href^='#']").map((link) => link.getAttribute("href"))) {
      if (!document.getElementById(href.slice(1))) yield `${href} leads nowhere`;
    }
  }

  function* cutOffLabels() {
    for (const label of all(".label")) {
      const lane = box(label.ownerSVGElement);
      const zoom = label.getScreenCTM().a;
      const left = lane.left + label.x.baseVal.value * zoom;
      const room = { left, right: left + label.width.baseVal.value * zoom };
      const text = box(label.querySelector("text"));
      // A machine whose fonts are wider than Arial may lose the end of a label.
      const shown = Math.min(sharedWidth(text, room), sharedWidth(text, lane));
      if (text.width === 0 || shown < 0.85 * text.width) yield `${words(label)} is cut off`;
    }
  }

  function* overlapsInCharts() {
    for (const picture of all(".lane, .dates, .brief-dates, .hours, .figures")) {
      const drawn = all("text, a > rect", picture).map((element) => ({ element, box: box(element) }));
      for (const [position, a] of drawn.entries()) {
        for (const b of drawn.slice(position + 1)) {
          const link = a.element.closest("a");
          const isOwnLabel = link && link === b.element.closest("a");
          if (!isOwnLabel && overlap(a.box, b.box)) {
            yield `${words(link ?? a.element)} overlaps ${words(b.element)}`;
          }
        }
      }
    }
  }

  function* invisibleBars() {
    for (const bar of all(".lane .mark")) {
      if (box(bar).width < 2) yield `the bar of ${words(bar.parentNode)} is too thin to see`;
    }
  }

  // As WCAG 2 defines it.
  function luminance(colour) {
    const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = colour.match(/[\d.]+/g).map((value) => linear(value / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  }

  function contrast(a, b) {
    const [darker, lighter] = [luminance(a), luminance(b)].sort((x, y) => x - y);
    return (lighter + 0.05) / (darker + 0.05);
  }

  // A pattern has several colours.
  function fills(shape) {
    const fill = getComputedStyle(shape).fill;
    const pattern = fill.match(/#[\w-]+/);
    return pattern ? all(`${pattern[0]} rect`).flatMap(fills) : [fill];
  }

  function coloursBehind(element) {
    const mark = element.closest("svg a, svg g")?.querySelector(".mark");
    if (mark && overlap(box(mark), box(element))) return fills(mark);
    let owner = element;
    while (getComputedStyle(owner).backgroundColor === "rgba(0, 0, 0, 0)") owner = owner.parentElement;
    const grid = element.closest(".gridded");
    const shades = grid ? all(".weekend, .today", grid).slice(0, 2).flatMap(fills) : [];
    return [getComputedStyle(owner).backgroundColor, ...shades];
  }

  function* faintText() {
    const isText = (node) => node.nodeType === Node.TEXT_NODE && node.data.trim();
    for (const element of all("body *:not(title)").filter((it) => [...it.childNodes].some(isText))) {
      const style = getComputedStyle(element);
      const ink = element instanceof SVGElement ? style.fill : style.color;
      const least = Math.min(...coloursBehind(element).map((colour) => contrast(ink, colour)));
      if (!(least >= 4.5)) yield `${words(element)} has a contrast of ${least.toFixed(1)}`;
      if (parseFloat(style.fontSize) < 9) yield `${words(element)} is only ${style.fontSize} high`;
    }
  }

  function* unmarkedToday() {
    for (const band of all(".band")) {
      const marks = all(".dates .today .mark", band).map(box);
      if (marks.length !== 1 || sharedWidth(marks[0], box(band)) < 10) {
        yield `today is not in sight in ${words(band)}`;
        continue;
      }
      const lines = all(".now", band).map(box);
      const isInToday = (line) => line.right >= marks[0].left && line.left <= marks[0].right;
      if (!lines.length || !lines.every(isInToday)) yield `now is not in today in ${words(band)}`;
    }
  }

  const checks = [
    sidewaysScrolling,
    foreignMarkup,
    brokenLinks,
    cutOffLabels,
    overlapsInCharts,
    invisibleBars,
    faintText,
    unmarkedToday,
  ];
  return checks.flatMap((check) => [...check()].slice(0, 5));
})();
