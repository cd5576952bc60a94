// What is wrong with the figures of a page as the browser has laid it out: a list of sentences.
() => {
  const faults = [];
  const page = document.documentElement;
  if (page.scrollWidth > page.clientWidth) faults.push("the page scrolls sideways");

  // The corners on the screen of a mark's box. That of a text is as high as its letters.
  function corners(mark, height) {
    const box = mark.getBBox(), matrix = mark.getScreenCTM();
    const middle = box.y + box.height / 2, half = (height ?? box.height) / 2;
    const [left, right] = [box.x, box.x + box.width];
    const points = [[left, middle - half], [right, middle - half], [right, middle + half], [left, middle + half]];
    return points.map(([x, y]) => new DOMPoint(x, y).matrixTransform(matrix).toJSON());
  }

  // Two rectangles are apart if a side of either has all of the other beyond it.
  function overlap(a, b) {
    const reach = (box) => Math.hypot(box[2].x - box[0].x, box[2].y - box[0].y);
    if (Math.hypot(a[0].x - b[0].x, a[0].y - b[0].y) > reach(a) + reach(b)) return false;
    return [[a[0], a[1]], [a[1], a[2]], [b[0], b[1]], [b[1], b[2]]].every(([p, q]) => {
      const along = (r) => (r.x * (q.x - p.x) + r.y * (q.y - p.y)) / Math.hypot(q.x - p.x, q.y - p.y);
      const [first, second] = [a.map(along), b.map(along)];
      return Math.min(Math.max(...first), Math.max(...second)) - Math.max(Math.min(...first), Math.min(...second)) > 0.5;
    });
  }

  for (const holder of document.querySelectorAll("figure .drawings")) {
    const name = holder.closest("section").id;
    const fault = (text) => faults.push(`${name}: ${text}`);
    const shown = [...holder.children].filter((svg) => svg.checkVisibility());
    if (shown.length !== 1) fault(`${shown.length} drawings are shown`);
    if (holder.scrollWidth > holder.clientWidth) fault("it scrolls sideways");
    const frame = shown[0].getBoundingClientRect();
    // An outline is a second copy of a text, and an axis hides the numbers that it has no room for.
    const texts = [...shown[0].querySelectorAll("text:not([stroke], [opacity='0'])")].filter((t) => t.textContent);
    if (!texts.length) fault("it has no text");
    const boxes = texts.map((text) => {
      const size = parseFloat(getComputedStyle(text).fontSize), { a, b } = text.getScreenCTM();
      if (size * Math.hypot(a, b) < 10) fault(`"${text.textContent}" is ${size * Math.hypot(a, b)} px high`);
      const box = corners(text, text.children.length ? undefined : size);
      const isOutside = ({ x, y }) => x < frame.left - 1 || x > frame.right + 1 || y < frame.top - 1 || y > frame.bottom + 1;
      if (box.some(isOutside)) fault(`"${text.textContent}" is clipped`);
      return box;
    });
    const hasNamedPoints = ["polytope", "graph", "scores", "probe", "search"].includes(name);
    const points = hasNamedPoints ? [...shown[0].querySelectorAll("path[aria-label]")].map((p) => corners(p)) : [];
    boxes.forEach((box, i) => {
      const other = boxes.findIndex((each, j) => j > i && overlap(box, each));
      if (other >= 0) fault(`"${texts[i].textContent}" overlaps "${texts[other].textContent}"`);
      if (points.some((point) => overlap(box, point))) fault(`"${texts[i].textContent}" covers a point`);
    });
  }
  return faults;
}
