import type { Test } from 'tap'
import { openProxy, type TcpProxy } from '../../dev/services/proxy.ts'

/** Starts a proxy to a port on loopback, until the test ends. It listens on `port`, or on a free one. */
export async function startProxy(t: Test, target: { port: number }, port?: number): Promise<TcpProxy> {
  const proxy = await openProxy(target.port, port)
  t.teardown(() => proxy.refuse())
  return proxy
}
