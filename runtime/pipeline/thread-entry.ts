// Piscina loads a job's module with `require`, and Node 20 aborts the whole process if a thread is ended while `require`
// links an ES module to its imports. So Piscina is given only this module, which must import nothing.

type Handler = (input: unknown) => unknown

const handlers = new Map<string, Handler>()

export default async function runJob({ moduleUrl, input }: { moduleUrl: string; input: unknown }): Promise<unknown> {
  const handler = handlers.get(moduleUrl) ?? ((await import(moduleUrl)) as { default: Handler }).default
  handlers.set(moduleUrl, handler)
  return handler(input)
}
