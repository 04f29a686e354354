// Draws a frame's values on a canvas, on an adjustable scale.

export class ThermalView {
  /** `values` is a Float32Array in row order, and `palette` a list of 256 CSS hex colors. */
  constructor(canvas, values, palette) {
    this.canvas = canvas;
    this.values = values;
    this.colors = palette.map((color) => [...Uint8Array.from([1, 3, 5], (i) => parseInt(color.slice(i, i + 2), 16)), 255]);
  }

  /** Return the value at the pixel coordinates [x, y], or NaN if it has none. */
  getValue([x, y]) {
    return this.values[Math.round(y) * this.canvas.width + Math.round(x)] ?? NaN;
  }

  drawImage(low, high) {
    const image = new ImageData(this.canvas.width, this.canvas.height);
    const gain = 255 / (high - low);
    this.values.forEach((value, index) => {
      image.data.set(this.colors[Math.max(0, Math.min(255, Math.round((value - low) * gain) || 0))], index * 4);
    });
    this.canvas.getContext("2d").putImageData(image, 0, 0);
  }
}
