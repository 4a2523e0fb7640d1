// The browser's half of screen.py. A slot is dimmed from the moment that an input changes until
// the server has drawn it for the present inputs. Answers to earlier inputs are never shown.

const screens = {};

// Gradio mounts a tab's parts in any order. The first makes the screen, and each one reports to it.
function screenAround(element) {
  const root = element.closest(".tabitem");
  return (screens[root.id] ??= new TabScreen(root));
}

class TabScreen {
  name = crypto.getRandomValues(new Uint32Array(4)).join("-");
  inputs = {};
  changes = 0;
  shown = new Map(); // each slot's HTML

  constructor(root) {
    this.root = root;
    this.listen();
  }

  connect(server, first) {
    this.server = server;
    this.set({ ...first, ...this.inputs });
  }

  mounted(part) {
    for (const slot of part.querySelectorAll("[data-slot]")) this.shown.delete(slot.dataset.slot);
    for (const viewer of part.querySelectorAll(".viewer")) watchViewer(this, viewer);
    this.showChoice();
    this.look();
  }

  get slots() {
    return [...this.root.querySelectorAll("[data-slot]")];
  }

  // `order` holds for this question only, as a press of Run does.
  set(changes, order = {}) {
    Object.assign(this.inputs, changes);
    this.asked = { ...this.inputs, ...order, change: ++this.changes };
    for (const slot of this.slots) slot.classList.add("stale");
    this.root.setAttribute("aria-busy", true);
    this.showChoice();
    this.look();
  }

  control(name, value) {
    if (value !== this.inputs[name]) this.set({ [name]: value });
  }

  // One look at a time, so that the server sees the questions in order.
  // News of the work counts only while more is to come: a needless look at a finished picture
  // would denoise it again, if it has made room for another visitor's.
  async look(reason = "due") {
    this[reason] = true;
    if (this.looking || !this.server) return;
    this.looking = true;
    while (this.due || (this.news && this.more)) {
      this.due = this.news = false;
      const asked = this.asked;
      const frame = await this.frame(asked);
      if (asked !== this.asked) continue;
      this.more = frame.more;
      if (frame.more) this.work();
      const parts = await this.prepare(frame.slots);
      if (asked === this.asked) this.show(frame, parts);
    }
    this.looking = false;
  }

  async frame(inputs) {
    const frame = await this.server.look({ screen: this.name, inputs }).catch(() => null);
    const status = '<p role="alert">The server does not answer. Try again, or reload the page.</p>';
    return frame?.slots ? frame : { slots: { status }, more: false };
  }

  // The new slots' elements, with their pictures loaded, so that all change at one moment.
  async prepare(slots) {
    const parts = new Map();
    for (const [name, html] of Object.entries(slots))
      if (html !== this.shown.get(name))
        parts.set(name, Object.assign(document.createElement("div"), { innerHTML: html }));
    const pictures = [...parts.values()].flatMap((part) => [...part.querySelectorAll("img")]);
    await Promise.allSettled(pictures.map((picture) => picture.decode()));
    return parts;
  }

  show({ slots, more }, parts) {
    for (const slot of this.slots) {
      const name = slot.dataset.slot;
      if (more && !(name in slots)) {
        slot.classList.add("stale");
        continue;
      }
      if (parts.has(name) || !(name in slots)) {
        slot.replaceChildren(...(parts.get(name)?.childNodes ?? []));
        this.shown.set(name, slots[name]);
      }
      slot.classList.remove("stale");
    }
    this.root.setAttribute("aria-busy", more || this.inputs.source?.size <= this.server.mostBytes);
    this.showZooms();
  }

  work() {
    if (!this.working) this.server.work(this.name);
    this.working = true;
  }

  // The work has ended, or was turned away. The next look tells whether there is more.
  async rest(milliseconds) {
    if (milliseconds) await new Promise((resume) => setTimeout(resume, milliseconds));
    this.working = false;
    this.look("news");
  }

  choose(source) {
    this.set({ source, x: 0.5, y: 0.5, layer: 1 });
  }

  async upload(file) {
    if (!file) return;
    const { name, size } = file;
    const uploading = { name, size };
    this.choose(uploading);
    if (size > this.server.mostBytes) return;
    const { path } = await this.server.upload(file).catch(() => ({}));
    if (this.inputs.source === uploading) this.choose({ name, path });
  }

  // A browser says nothing of a download that fails, so ask first whether the file is still there.
  async download(link) {
    const asked = this.asked;
    const response = await fetch(link.href, { method: "HEAD" }).catch(() => null);
    if (asked !== this.asked) return;
    if (response?.ok) link.cloneNode().click();
    else link.replaceWith(this.expired(link));
  }

  expired(link) {
    this.shown.delete(link.closest("[data-slot]").dataset.slot);
    const notice = Object.assign(document.createElement("span"), { role: "alert" });
    notice.innerHTML = "This file has expired. <button data-again>Make it again</button>";
    return notice;
  }

  listen() {
    const clicks = {
      "[data-example]": (button) => this.choose({ example: button.dataset.example }),
      "[data-clear]": () => this.choose(null),
      "[data-again]": () => this.set({}),
      "[data-run]": () => this.set({}, { run: this.changes }),
      "[data-stop]": () => this.asked.run && this.set({}, { run: this.asked.run, stop: true }),
      "[data-copy]": (button) =>
        navigator.clipboard.writeText(button.closest(".snippet").querySelector("code").textContent),
      "[data-pick]": (overview, { clientX, clientY }) => {
        const { left, top, width, height } = overview.getBoundingClientRect();
        this.set({ x: (clientX - left) / width, y: (clientY - top) / height });
      },
      "a[download]": (link, event) => {
        event.preventDefault();
        if (!link.closest(".stale")) this.download(link);
      },
    };
    this.root.addEventListener("click", (event) => {
      for (const [selector, act] of Object.entries(clicks)) {
        const element = event.target.closest(selector);
        if (element) act(element, event);
      }
    });
    this.root.addEventListener("input", ({ target }) => {
      if (target.matches("[data-input]")) this.control(target.dataset.input, +target.value);
    });
    new ResizeObserver(() => this.showZooms()).observe(this.root);

    this.root.addEventListener("change", ({ target }) => {
      if (target.type !== "file") return;
      this.upload(target.files[0]);
      target.value = "";
    });
    for (const kind of ["dragover", "drop", "paste"])
      document.addEventListener(kind, (event) => {
        const { types, files } = event.dataTransfer ?? event.clipboardData;
        if (!this.root.querySelector(".chooser")?.offsetParent || !types.includes("Files")) return;
        event.preventDefault();
        if (kind !== "dragover") this.upload(files[0]);
      });
  }

  showChoice() {
    const { example, name } = this.inputs.source ?? {};
    for (const button of this.root.querySelectorAll("[data-example]"))
      button.setAttribute("aria-pressed", button.dataset.example === example);
    for (const label of this.root.querySelectorAll(".chooser output")) label.value = name ?? "";
  }

  showZooms() {
    for (const zoom of this.root.querySelectorAll("figcaption .zoom")) {
      const { clientWidth, naturalWidth } = zoom.closest("figure").querySelector("img");
      zoom.textContent = `${Math.round((100 * clientWidth * devicePixelRatio) / naturalWidth)}%`;
    }
  }
}
