// Runs under Node 24 in the place of Lambda's runtime: loads a handler, and invokes it for each request.
import { createServer, type IncomingMessage } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';

const [file, name] = process.env._HANDLER!.split('.') as [string, string];
const handler = (await import(pathToFileURL(join(process.cwd(), `${file}.mjs`)).href))[name];

async function invoke(request: IncomingMessage): Promise<unknown> {
  const { event, context, deadline } = (await json(request)) as any;
  return handler(event, { ...context, getRemainingTimeInMillis: () => deadline - Date.now() });
}

createServer({ keepAliveTimeout: 0 }, (request, response) => {
  invoke(request).then(
    (result) => response.end(JSON.stringify({ result })),
    (error: Error) => response.end(JSON.stringify({ error: error.stack ?? error.message })),
  );
}).listen(Number(process.argv[2]), '127.0.0.1', () => console.error('runtime ready'));
