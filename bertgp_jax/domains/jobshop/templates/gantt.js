// A Gantt chart on a canvas. A row holds [start, end, job, operation] entries, by start.
(() => {
  const byId = (name) => document.getElementById(`gantt-${name}`);
  const { machines, rows, jobs, clock, colours, late } = JSON.parse(byId("data").textContent);
  const view = byId("view"), canvas = view.querySelector("canvas"), pen = canvas.getContext("2d");
  const ROW = 22, AXIS = 24, FONT = "12px system-ui, sans-serif";
  const first = rows.reduce((t, row) => Math.min(t, row[0]?.[0] ?? t), Infinity);
  const whole = rows.reduce((t, row) => Math.max(t, row.at(-1)?.[1] ?? t), first) - first || 1;
  pen.font = FONT;
  const margin = 12 + Math.min(180, machines.reduce((w, m) => Math.max(w, pen.measureText(m).width), 0));
  let from = first, span = whole, followed = -1, dragged = null;

  const width = () => view.clientWidth - margin;
  const x = (time) => margin + ((time - from) / span) * width();
  const timeAt = (event) => from + ((event.offsetX - margin) / width()) * span;
  const origin = clock && Date.parse(clock.start) / 1000;
  const shown = (time) => clock
    ? new Date(Math.round(origin + time * clock.unit) * 1000).toISOString().slice(0, 19).replace("T", " ").replace(/:00$/, "")
    : String(Number(time.toPrecision(12)));

  function ticks() {
    const least = (span / width()) * (clock ? 150 : 90);
    const round = (size) => [1, 2, 5, 10].map((k) => k * 10 ** Math.floor(Math.log10(size))).find((s) => s >= size);
    const seconds = [1, 15, 60, 300, 900, 3600, 10800, 21600, 43200].find((s) => clock && s >= least * clock.unit);
    const step = clock ? (seconds ?? 86400 * Math.ceil(round((least * clock.unit) / 86400))) / clock.unit : round(least);
    const offset = clock ? origin / clock.unit : 0, start = Math.ceil((from + offset) / step);
    return Array.from({ length: Math.ceil(span / step) }, (_, i) => (start + i) * step - offset);
  }

  function drawRow(row, top) {
    for (const [start, end, job] of row) {
      if (end < from || start > from + span) continue;
      const left = Math.max(x(start), margin), size = x(Math.min(end, from + span)) - left;
      const drawn = job === followed ? Math.max(size, 3) : size > 4 ? size - 1 : Math.max(size, 0.5);
      pen.globalAlpha = followed < 0 || job === followed ? 1 : 0.3;
      pen.fillStyle = job === followed ? "#1d3557" : colours[job % colours.length];
      pen.fillRect(left, top + 2, drawn, ROW - 4);
      pen.fillStyle = late;
      if (jobs[job].late) pen.fillRect(left, top + ROW - 5, drawn, 3);
      pen.fillStyle = job === followed ? "#fff" : "#1d2733";
      const name = jobs[job].name;
      if (size > 10 && pen.measureText(name).width < size - 5) pen.fillText(name, left + 2, top + 14);
    }
    pen.globalAlpha = 1;
  }

  function draw() {
    canvas.parentNode.style.height = `${AXIS + ROW * rows.length}px`;
    const height = view.clientHeight, scale = devicePixelRatio;
    Object.assign(canvas, { width: view.clientWidth * scale, height: height * scale });
    Object.assign(canvas.style, { width: `${view.clientWidth}px`, height: `${height}px` });
    pen.scale(scale, scale);
    pen.font = FONT;
    pen.fillStyle = "#e6eaee";
    for (const time of ticks()) pen.fillRect(x(time), 0, 1, height);
    rows.forEach((row, machine) => {
      const top = AXIS + ROW * machine - view.scrollTop;
      if (top < 0 || top > height) return;
      pen.fillStyle = "#1d2733";
      pen.fillText(machines[machine], 4, top + 15, margin - 8);
      drawRow(row, top);
    });
    pen.clearRect(0, 0, view.clientWidth, AXIS);
    pen.fillStyle = "#55616e";
    for (const time of ticks()) pen.fillText(shown(time), x(time), 16);
  }

  function show(start, length) {
    span = Math.min(Math.max(length, whole * 1e-7), whole);
    from = Math.min(Math.max(start, first), first + whole - span);
    draw();
  }
  const zoom = (factor, at = from + span / 2) => show(at - (at - from) * factor, span * factor);

  function under(event) {
    const machine = Math.floor((event.offsetY + view.scrollTop - AXIS) / ROW);
    const time = timeAt(event), reach = span / width();
    const bar = rows[machine]?.find(([start, end]) => start - reach <= time && time <= end + reach);
    return bar && [...bar, machine];
  }

  function describe([start, end, job, operation, machine]) {
    const { name, due, late: isLate } = jobs[job];
    byId("detail").textContent =
      `Job ${name}, operation ${operation}, on ${machines[machine]}: ${shown(start)} to ${shown(end)}` +
      (due === null ? "" : `. Due ${shown(due)}${isLate ? ", and late" : ""}`);
  }

  byId("in").onclick = () => zoom(0.5);
  byId("out").onclick = () => zoom(2);
  byId("all").onclick = () => { followed = -1; show(first, whole); };
  byId("find").oninput = ({ target }) => {
    followed = jobs.findIndex((job) => job.name.toLowerCase() === target.value.trim().toLowerCase());
    const bars = rows.flatMap((row, m) => row.filter((bar) => bar[2] === followed).map((bar) => [...bar, m]));
    byId("detail").textContent = target.value && !bars.length ? "No job has that name" : "";
    if (!bars.length) return draw();
    bars.sort((a, b) => a[0] - b[0] || a[1] - b[1]);
    const length = bars.at(-1)[1] - bars[0][0];
    describe(bars.at(-1));
    show(bars[0][0] - length / 10, length * 1.2);
  };
  canvas.onpointerdown = (event) => { dragged = { x: event.offsetX, from, moved: false }; };
  canvas.onpointermove = (event) => {
    if (dragged && event.buttons) {
      dragged.moved ||= Math.abs(event.offsetX - dragged.x) > 3;
      show(dragged.from - ((event.offsetX - dragged.x) / width()) * span, span);
    } else if (under(event)) describe(under(event));
  };
  canvas.onclick = (event) => { if (!dragged?.moved) { followed = under(event)?.[2] ?? -1; draw(); } };
  canvas.ondblclick = (event) => zoom(0.25, timeAt(event));
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(event.deltaY > 0 ? 1.25 : 0.8, timeAt(event));
  }, { passive: false });
  view.onscroll = draw;
  addEventListener("resize", draw);
  draw();
})();
