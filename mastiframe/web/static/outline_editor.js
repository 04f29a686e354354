// Pointer editing of outlines and of the line between quarters, on an SVG overlay.

const HIT_RADIUS_PX = { mouse: 10, pen: 14, touch: 22 };
const REGIONS = ["udder", "eye"];

const computeDistance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const computeMidpoint = (a, b) => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];

/** Dispatches `change` after each edit, `box` with a dragged box, and `point` with the pointer's position. */
export class OutlineEditor extends EventTarget {
  /** `{ udder, eye, divider }`: polygons for each region, and two points or null. */
  shapes = { udder: [], eye: [], divider: null };
  region = "udder";
  tool = "adjust";
  undoStack = [];
  /** The vertices of the polygon that is being drawn. */
  draft = [];
  #drag = null;

  constructor(svg, width, height) {
    super();
    Object.assign(this, { svg, width, height });
    svg.addEventListener("pointerdown", (event) => this.#startGesture(event));
    svg.addEventListener("pointermove", (event) => this.#continueGesture(event));
    svg.addEventListener("pointerup", () => this.#finishGesture());
    svg.addEventListener("pointercancel", () => this.#finishGesture());
    new ResizeObserver(() => this.drawOverlay()).observe(svg);
  }

  /** Frame pixels per CSS pixel. */
  get #pixelSize() {
    return this.width / this.svg.getBoundingClientRect().width;
  }

  #emitEvent(type, detail) {
    this.drawOverlay();
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }

  resetShapes(shapes) {
    Object.assign(this, { shapes: structuredClone(shapes), undoStack: [], draft: [] });
    this.#emitEvent("change");
  }

  selectMode({ region = this.region, tool = this.tool }) {
    this.closeDraft();
    Object.assign(this, { region, tool, draft: [] });
    this.#emitEvent("change");
  }

  replaceRegion(region, polygons) {
    this.undoStack.push(structuredClone(this.shapes));
    this.shapes[region] = polygons;
    this.#emitEvent("change");
  }

  closeDraft() {
    if (this.draft.length < 3) return;
    const polygon = this.draft.splice(0);
    this.tool = "adjust";
    this.replaceRegion(this.region, [polygon]);
  }

  undoChange() {
    if (!this.draft.pop()) this.shapes = this.undoStack.pop() ?? this.shapes;
    this.#emitEvent("change");
  }

  #getPoint(event) {
    const { left, top } = this.svg.getBoundingClientRect();
    const convertOffset = (offset, size) => Math.max(0, Math.min(size - 1, Math.round((offset * this.#pixelSize - 0.5) * 10) / 10));
    return [convertOffset(event.clientX - left, this.width), convertOffset(event.clientY - top, this.height)];
  }

  /** The draggable points. Dragging the midpoint of an edge inserts a vertex. */
  #listHandles() {
    if (this.tool !== "adjust") return [];
    const listVertices = (points, radius) => points.map((point, index) => ({ points, index, point, radius }));
    const polygons = this.shapes[this.region];
    const midpoints = polygons.flatMap((points) => points.flatMap((point, index) => {
      const next = points[(index + 1) % points.length];
      const isLong = computeDistance(point, next) > 30 * this.#pixelSize;
      return isLong ? [{ points, index: index + 1, point: computeMidpoint(point, next), radius: 3, isNew: true }] : [];
    }));
    return [...midpoints, ...polygons.flatMap((points) => listVertices(points, 3)), ...listVertices(this.shapes.divider ?? [], 8)];
  }

  #startGesture(event) {
    if (event.button || !event.isPrimary) return;
    const point = this.#getPoint(event);
    const hitRadius = (HIT_RADIUS_PX[event.pointerType] ?? HIT_RADIUS_PX.mouse) * this.#pixelSize;
    this.svg.setPointerCapture(event.pointerId);
    if (this.tool === "box") {
      this.#drag = { corners: [point, point] };
    } else if (this.tool === "polygon") {
      if (this.draft.length >= 3 && computeDistance(point, this.draft[0]) < hitRadius * 0.7) return this.closeDraft();
      this.draft.push(point);
      this.#emitEvent("change");
    } else {
      const computeGap = (handle) => computeDistance(point, handle.point) - handle.radius * this.#pixelSize;
      const [nearest] = this.#listHandles().sort((a, b) => computeGap(a) - computeGap(b));
      if (nearest && computeGap(nearest) < hitRadius) this.#drag = { ...nearest, start: point };
    }
    this.#emitEvent("point", point);
  }

  #continueGesture(event) {
    if (!event.isPrimary) return;
    const point = this.#getPoint(event);
    const drag = this.#drag;
    if (drag?.corners) {
      drag.corners[1] = point;
    } else if (drag && (drag.hasMoved || computeDistance(point, drag.start) > 3 * this.#pixelSize)) {
      if (!drag.hasMoved) this.undoStack.push(structuredClone(this.shapes));
      drag.points.splice(drag.index, drag.isNew && !drag.hasMoved ? 0 : 1, point);
      drag.hasMoved = true;
    }
    this.#emitEvent("point", point);
  }

  #finishGesture() {
    const { corners, hasMoved } = this.#drag ?? {};
    this.#drag = null;
    if (hasMoved) this.#emitEvent("change");
    if (!corners) return;
    const box = this.#getBounds(corners);
    if (Math.min(box[2] - box[0], box[3] - box[1]) >= 2) this.#emitEvent("box", box);
    else this.drawOverlay();
  }

  #getBounds([[x0, y0], [x1, y1]]) {
    return [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
  }

  drawOverlay() {
    const elements = [];
    const addElement = (tag, attributes) => {
      const element = document.createElementNS(this.svg.namespaceURI, tag);
      for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
      elements.push(element);
    };
    const addHandle = ([cx, cy], radius, className) => addElement("circle", { cx, cy, r: radius * this.#pixelSize, class: className });
    for (const region of REGIONS) {
      if (region === this.region && this.draft.length) continue;
      for (const points of this.shapes[region]) addElement("polygon", { points: points.join(" "), class: region });
    }
    if (this.shapes.divider) {
      const [[x1, y1], [x2, y2]] = this.shapes.divider;
      addElement("line", { x1, y1, x2, y2 });
    }
    for (const { points, point, radius, isNew } of this.#listHandles()) {
      addHandle(point, radius, points === this.shapes.divider ? "divider" : `${this.region} ${isNew ? "midpoint" : "vertex"}`);
    }
    addElement("polyline", { points: this.draft.join(" "), class: this.region });
    this.draft.forEach((point, index) => addHandle(point, index ? 3 : 8, this.region));
    if (this.#drag?.corners) {
      const [x, y, right, bottom] = this.#getBounds(this.#drag.corners);
      addElement("rect", { x, y, width: right - x, height: bottom - y, class: this.region });
    }
    this.svg.replaceChildren(...elements);
  }
}
