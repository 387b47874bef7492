// A clip that an environment drew of the start of one episode. Its pictures lie in a column.

class Clip {
  constructor({ seed, time, jpeg }) {
    this.seed = String.fromCharCode(...decode(seed).slice(0, 40));
    this.time = decode(time);
    this.image = byId("clip").querySelector("img");
    this.image.addEventListener("load", () => {
      this.image.style.aspectRatio = (this.image.naturalWidth * this.time.length) / this.image.naturalHeight;
    });
    this.image.src = `data:image/jpeg;base64,${jpeg.base64}`;
  }

  load(seed, end) {
    byId("clip").hidden = seed !== this.seed;
    const part = this.time.at(-1) < end ? `the first ${formatSeconds(this.time.at(-1))}` : "this episode";
    byId("clip").querySelector("figcaption").textContent = `The environment's own pictures of ${part}`;
  }

  draw(time) {
    this.image.style.objectPosition = `0 ${percent(nearest(this.time, time) / (this.time.length - 1 || 1))}`;
    this.image.classList.toggle("over", time > this.time.at(-1));
  }
}
