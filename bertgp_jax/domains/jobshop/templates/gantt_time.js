// The chart's data and its axis. A row holds [start, end, job, operation] entries, in order.
// One with a changeover goes on with its time and its description.
const byId = (name) => document.getElementById(`gantt-${name}`);
const { machines, rows, closures, jobs, clock, unit, paper, colours, late } = JSON.parse(byId("data").textContent);
const first = rows.reduce((t, row) => Math.min(t, row[0]?.[0] ?? t), Infinity);
const whole = rows.reduce((t, row) => Math.max(t, row.at(-1)?.[1] ?? t), first) - first || 1;
// To two decimals, or to as many as show a thousandth of the span.
const number = (value, span) => String(Number(value.toFixed(Math.min(Math.max(Math.ceil(3 - Math.log10(span)), 2), 20))));

// An end falls before a closed night, and a start after it.
function shown(time, isEnd = false, span = whole) {
  if (!clock) return number(time, span);
  const [at, wall] = clock.marks.findLast(([at]) => (isEnd ? at < time - 1e-9 : at <= time + 1e-9)) ?? clock.marks[0];
  return new Date(Math.round(wall + (time - at) * clock.unit) * 1000).toISOString().slice(0, 16).replace("T", " ");
}

// Round times that are at least `least` apart: on the wall clock, and at each opening.
function ticks(from, span, least) {
  const round = (size) => [1, 2, 5, 10].map((k) => k * 10 ** Math.floor(Math.log10(size))).find((s) => s >= size);
  const seconds = [60, 300, 900, 3600, 7200, 21600, 43200].find((s) => clock && s >= least * clock.unit);
  const step = clock ? (seconds ?? 86400 * Math.ceil(round((least * clock.unit) / 86400))) / clock.unit : round(least);
  const marks = clock?.marks ?? [[from, from]], found = [];
  marks.forEach(([at, wall], i) => {
    const offset = wall / (clock?.unit ?? 1) - at, end = Math.min(marks[i + 1]?.[0] ?? Infinity, from + span);
    const add = (time) => { if (time >= from && time < end && !(time - found.at(-1) < least * 0.999)) found.push(time); };
    if (i) add(at);
    for (let k = Math.ceil((Math.max(at, from) + offset) / step); k * step - offset < end; k++) add(k * step - offset);
  });
  return found;
}

// The labels of an axis as [time, text, alignment]. Both ends have one, and others where they have room.
function labels(from, span, width) {
  const room = (span / width) * (clock ? 115 : 60), end = from + span;
  const inner = ticks(from, span, room).filter((time) => time > from + 1.5 * room && time < end - 1.5 * room);
  return [[from, "start"], ...inner.map((t) => [t, "center"]), [end, "end"]].map(([t, side]) => [t, shown(t, side === "end", span), side]);
}

// Where a changeover ends, for closures pause it too.
function setUpBy(machine, start, changeover) {
  let end = start + changeover;
  for (const [a, b] of closures[machine]) if (a >= start && a < end) end += b - a;
  return end;
}

function element(tag, text = "", ...children) {
  const made = Object.assign(document.createElement(tag), { textContent: text });
  made.append(...children);
  return made;
}
