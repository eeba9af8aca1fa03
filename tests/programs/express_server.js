// express_server.js MODULES REQUESTS: serves itself so many requests from a worker, on loopback.
const { Worker, isMainThread, workerData } = require('node:worker_threads');
const http = require('node:http');

if (isMainThread) {
  const express = require(`${process.argv[2]}/express`);
  const app = express();
  app.use(express.json());
  app.post('/orders/:id', function order(request, response) {
    const items = request.body.items.map((item, i) => ({ ...item, total: item.price * i }));
    items.sort((a, b) => b.total - a.total);
    response.json({ id: request.params.id, page: request.query.page, items });
  });
  const server = app.listen(0, '127.0.0.1', () => {
    const data = { port: server.address().port, requests: Number(process.argv[3]) };
    new Worker(__filename, { workerData: data }).on('exit', () => server.close());
  });
} else {
  const agent = new http.Agent({ keepAlive: true });
  const items = Array.from({ length: 20 }, (_, i) => ({ name: `item ${i}`, price: (i * 7) % 11 }));
  const options = { agent, host: '127.0.0.1', port: workerData.port, method: 'POST' };
  options.headers = { 'content-type': 'application/json' };
  let left = workerData.requests;
  const send = () => {
    if (left-- <= 0) process.exit();
    http
      .request({ ...options, path: `/orders/${left}?page=2` }, (r) => r.resume().on('end', send))
      .end(JSON.stringify({ items }));
  };
  for (let i = 0; i < 16; i++) send();
}
