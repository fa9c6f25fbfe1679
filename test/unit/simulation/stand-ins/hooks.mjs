// Module hooks, which hand the product the stand-ins of this folder where it would reach for a socket.
const STAND_INS = {
  '/runtime/kafka/client.ts': './client.ts',
  '/runtime/kafka/protocol/group-calls.ts': './group-calls.ts',
}

export async function resolve(specifier, context, next) {
  const resolved = await next(specifier, context)
  const standIn = Object.entries(STAND_INS).find(([path]) => resolved.url.endsWith(path))?.[1]
  return standIn ? next(new URL(standIn, import.meta.url).href, context) : resolved
}
