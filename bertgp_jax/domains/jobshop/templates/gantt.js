// The chart on a screen. Its canvas draws only what is in view, and all text that changes lies below it.
const view = byId("view"), canvas = view.querySelector("canvas"), pen = canvas.getContext("2d");
const ROW = 22, AXIS = 24, FONT = "12px system-ui, sans-serif";
pen.font = FONT;
const corner = clock ? "" : unit;
const margin = 12 + Math.min(view.clientWidth / 4, [corner, ...machines].reduce((w, m) => Math.max(w, pen.measureText(m).width), 0));
let from = first, span = whole, followed = -1, dragged = null, cursor = null;

const width = () => view.clientWidth - margin;
const x = (time) => margin + ((time - from) / span) * width();
const timeAt = (event) => from + ((event.offsetX - margin) / width()) * span;
const hatch = (() => {
  const tile = Object.assign(element("canvas"), { width: 6, height: 6 }), own = tile.getContext("2d");
  own.fillStyle = "#eef1f4";
  own.fillRect(0, 0, 6, 6);
  own.strokeStyle = "#8a96a3";
  own.stroke(new Path2D("M0 6L6 0"));
  return pen.createPattern(tile, "repeat");
})();

function block(start, end, top, height, colour, least = 0.5) {
  if (end < from || start > from + span) return [0, 0];
  const left = Math.max(x(start), margin), size = x(Math.min(end, from + span)) - left;
  pen.fillStyle = colour;
  pen.fillRect(left, top, size > 4 ? size - 1 : Math.max(size, least), height);
  return [left, size];
}

function drawRow(machine, top) {
  const names = [];
  for (const bar of rows[machine]) {
    const [start, end, job, , changeover] = bar, isFollowed = job === followed;
    if (end < from || start > from + span) continue;
    pen.globalAlpha = followed < 0 || isFollowed ? 1 : 0.3;
    const [left, size] = block(start, end, top + 2, ROW - 4, isFollowed ? "#1d3557" : colours[job % colours.length], isFollowed ? 3 : 0.5);
    if (changeover) block(start, setUpBy(machine, start, changeover), top + 2, ROW - 4, "#0005");
    if (jobs[job].late) block(start, end, top + ROW - 5, 3, late);
    if (bar === cursor?.bar) pen.strokeRect(left, top + 1, Math.max(size, 2), ROW - 2);
    if (size > 10 && pen.measureText(jobs[job].name).width < size - 5) names.push([job, left]);
  }
  pen.globalAlpha = 1;
  for (const [start, end] of closures[machine]) block(start, end, top + 2, ROW - 4, hatch);
  for (const [job, left] of names) {
    pen.fillStyle = job === followed ? "#fff" : followed < 0 ? "#1d2733" : "#8a96a3";
    pen.fillText(jobs[job].name, left + 2, top + 14);
  }
}

function draw() {
  if (!view.clientWidth) return; // hidden, as in print
  canvas.parentNode.style.height = `${AXIS + ROW * rows.length}px`;
  const height = view.clientHeight, scale = devicePixelRatio, axis = labels(from, span, width());
  Object.assign(canvas, { width: view.clientWidth * scale, height: height * scale });
  Object.assign(canvas.style, { width: `${view.clientWidth}px`, height: `${height}px` });
  pen.scale(scale, scale);
  pen.font = FONT;
  pen.fillStyle = "#e6eaee";
  for (const [time] of axis) pen.fillRect(x(time), 0, 1, height);
  machines.forEach((name, machine) => {
    const top = AXIS + ROW * machine - view.scrollTop;
    if (top < 0 || top > height) return;
    pen.fillStyle = "#1d2733";
    pen.fillText(name, 4, top + 15, margin - 8);
    drawRow(machine, top);
  });
  pen.clearRect(0, 0, view.clientWidth, AXIS);
  pen.fillStyle = "#55616e";
  pen.fillText(corner, 4, 16, margin - 8);
  for (const [time, text, alignment] of axis) {
    pen.textAlign = alignment;
    pen.fillText(text, x(time), 16);
  }
}

function show(start, length) {
  span = Math.min(Math.max(length, whole * 1e-7), whole);
  from = Math.min(Math.max(start, first), first + whole - span);
  draw();
}
const zoom = (factor, at = from + span / 2) => show(at - (at - from) * factor, span * factor);

function under(event) {
  const machine = Math.floor((event.offsetY + view.scrollTop - AXIS) / ROW);
  const time = timeAt(event), near = (reach) => rows[machine]?.find(([a, b]) => a - reach <= time && time <= b + reach);
  const bar = event.offsetY > AXIS && event.offsetX > margin && (near(0) ?? near(span / width()));
  return bar ? { bar, machine } : null;
}

function describe({ bar: [start, end, job, operation, , changeover], machine }) {
  const { name, part, due, late: by } = jobs[job];
  byId("detail").textContent =
    `Job ${name}${part ? ` (${part})` : ""}, operation ${operation}, on ${machines[machine]}: ${shown(start)} to ${shown(end, end > start)}` +
    (changeover ? `, with a ${changeover}` : "") +
    (due === null ? "" : `. Due ${due}${by ? `, and late by ${by}` : ""}`);
}

// A machine's name, as a link to its list where the page has one.
function toList(machine) {
  if (!document.getElementById(`machine-${machine}`)) return machines[machine];
  return Object.assign(element("a", machines[machine]), { href: `#machine-${machine}` });
}

// Marks the job's rows in the machines' lists, and scrolls each list to its first.
function markInLists(job) {
  for (const row of document.querySelectorAll(".list .found")) row.classList.remove("found");
  const own = [...document.querySelectorAll(`.list [data-job="${job}"]`)].reverse();
  for (const row of own) row.classList.add("found");
  for (const row of own) {
    const list = row.closest(".scrolls");
    list.scrollTop += row.getBoundingClientRect().top - list.getBoundingClientRect().top - list.clientHeight / 3;
  }
}

// Marks a job, and lists its operations. With `closely`, the chart shows just its time.
function follow(job, closely) {
  followed = job;
  const own = rows.flatMap((row, machine) => row.filter((bar) => bar[2] === job).map((bar) => ({ bar, machine })));
  own.sort((a, b) => a.bar[0] - b.bar[0] || a.bar[1] - b.bar[1]);
  const line = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  const lines = own.map(({ bar: [a, b, , step], machine }) => line("td", [step, toList(machine), shown(a), shown(b, b > a)]));
  const header = line("th", [`operation of ${jobs[job]?.name}`, "machine", "start", "end"]);
  byId("job").replaceChildren(...(own.length ? [element("table", "", header, ...lines)] : []));
  markInLists(job);
  if (!own.length || !closely) return draw();
  const tops = own.map(({ machine }) => ROW * machine), room = view.clientHeight - AXIS - ROW;
  const [least, most] = [Math.min(...tops), Math.max(...tops)];
  view.scrollTop = (most - least <= room ? (least + most) / 2 : tops.at(-1)) - room / 2; // all its machines, or its last
  if (byId("detail").getBoundingClientRect().bottom > innerHeight) byId("find").scrollIntoView();
  const length = own.at(-1).bar[1] - own[0].bar[0];
  describe(own.at(-1));
  show(own[0].bar[0] - length / 10, length * 1.2);
}

function step(across, down) {
  let machine = cursor?.machine ?? rows.findIndex((row) => row.length);
  if (cursor && down) do machine += down; while (rows[machine]?.length === 0);
  if (!rows[machine]) return;
  const row = rows[machine], time = cursor?.bar[0] ?? from;
  const bar = cursor && !down ? row[row.indexOf(cursor.bar) + across] : row.find(([, end]) => end > time) ?? row.at(-1);
  if (!bar) return;
  describe((cursor = { bar, machine }));
  view.scrollTop = Math.min(Math.max(view.scrollTop, AXIS + ROW * (machine + 1) - view.clientHeight), ROW * machine);
  show(bar[0] < from || bar[0] > from + span ? bar[0] - span / 4 : from, span);
}

const showAll = () => { cursor = null; follow(-1); show(first, whole); };
const KEYS = {
  ArrowLeft: () => step(-1, 0), ArrowRight: () => step(1, 0), ArrowUp: () => step(0, -1), ArrowDown: () => step(0, 1),
  "+": () => zoom(0.5, cursor?.bar[0]), "-": () => zoom(2, cursor?.bar[0]), Enter: () => follow(cursor?.bar[2] ?? -1), Escape: showAll,
};
byId("in").onclick = () => zoom(0.5);
byId("out").onclick = () => zoom(2);
byId("all").onclick = showAll;
byId("find").oninput = ({ target }) => {
  const words = target.value.trim().toLowerCase();
  const found = words ? [...jobs.keys()].filter((j) => `${jobs[j].name}\n${jobs[j].part}`.toLowerCase().includes(words)) : [];
  const button = (job) => Object.assign(element("button", jobs[job].name), { onclick: () => follow(job, true) });
  const more = found.length > 20 ? [` and ${found.length - 20} more`] : [];
  byId("found").replaceChildren(...(found.length > 1 ? [...found.slice(0, 20).map(button), ...more] : []));
  byId("detail").textContent = words && !found.length ? "No job has that in its name or part" : "";
  follow(found.find((job) => jobs[job].name.toLowerCase() === words) ?? found[0] ?? -1, true);
};
canvas.onkeydown = (event) => {
  if (!KEYS[event.key] || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  KEYS[event.key]();
};
canvas.onpointerdown = (event) => { dragged = { x: event.offsetX, from, moved: false }; };
canvas.onpointermove = (event) => {
  if (dragged && event.buttons) {
    dragged.moved ||= Math.abs(event.offsetX - dragged.x) > 3;
    show(dragged.from - ((event.offsetX - dragged.x) / width()) * span, span);
  } else if (under(event)) describe(under(event));
};
canvas.onclick = (event) => {
  if (dragged?.moved) return;
  if ((cursor = under(event))) describe(cursor);
  follow(cursor?.bar[2] ?? -1);
};
canvas.ondblclick = (event) => zoom(0.25, timeAt(event));
canvas.addEventListener("wheel", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoom(event.deltaY > 0 ? 1.25 : 0.8, timeAt(event));
}, { passive: false });
view.onscroll = draw;
new ResizeObserver(() => requestAnimationFrame(draw)).observe(view);
draw();
