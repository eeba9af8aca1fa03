// v8_kinds.cjs MILLISECONDS: spends about that much CPU time under each kind of function.
const { Worker, isMainThread } = require('node:worker_threads');
const vm = require('node:vm');
const milliseconds = Number(process.argv[2]);

function burn(work = (x) => Math.imul(x, 31) + 1) {
  const start = process.cpuUsage().user;
  for (let x = 0; process.cpuUsage().user - start < 1000 * milliseconds; ) {
    for (let i = 0; i < 20000; i++) x = work(x);
  }
}

class Shape {
  constructor() {
    burn();
  }
  get area() {
    return burn();
  }
  static größe𝒳() {
    burn();
  }
}
const holder = {};
holder.inferred = function () {
  burn();
};
function* produce() {
  yield burn();
}
async function resumed() {
  await null;
  burn();
}
function matches() {
  burn((x) => x + /^(a|ab)+c$/.test('abababababababababab'));
}
function inWorker() {
  burn();
}

// Past 75 variables in its context, a scope keeps their names in another form.
const locals = Array.from({ length: 90 }, (_, i) => `v${i}`).join();
const crowded = vm.runInThisContext(
  `(function crowded(burn) {\n let ${locals};\n burn();\n return () => [${locals}];\n})`,
  { filename: 'made.js', lineOffset: 100 },
);

if (isMainThread) {
  new Shape().area;
  Shape.größe𝒳();
  holder.inferred();
  produce().next();
  matches();
  crowded(burn);
  resumed().then(() => new Worker(__filename, { argv: [milliseconds] }));
} else {
  inWorker();
  setTimeout(() => {}, 200); // code that was compiled last has yet to be read
}
