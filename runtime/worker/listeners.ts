import { isIPv6 } from 'node:net'
import { networkInterfaces } from 'node:os'

export interface Listener {
  readonly protocol: 'http' | 'https'
  /** Empty for every interface. */
  readonly host: string
  readonly port: number
}

/** Reads a list such as `http://:8083,https://[::1]:8443`. */
export function parseListeners(text: string): Listener[] {
  const items = text.split(',').map((item) => item.trim())
  return items.filter(Boolean).map((item) => {
    const [, protocol, host = '', port] = /^(https?):\/\/(\[[^\]]+\]|[^:/\s]*):(\d{1,5})\/?$/i.exec(item) ?? []
    if (protocol === undefined || Number(port) > 65535) {
      throw new Error('Each listener must look like http://host:8083 or https://:8443')
    }
    return {
      protocol: protocol.toLowerCase() === 'https' ? 'https' : 'http',
      host: host.replace(/^\[|\]$/g, ''),
      port: Number(port),
    }
  })
}

export function isLoopback(host: string): boolean {
  return host.toLowerCase() === 'localhost' || host === '::1' || /^127(\.\d+){3}$/.test(host)
}

/** How other workers and REST answers name a worker. */
export interface WorkerIdentity {
  /** `host:port`, which status answers show as `worker_id`. */
  readonly id: string
  readonly url: string
}

export interface Advertised {
  readonly protocol: string | null
  readonly host: string | null
  readonly port: number | null
}

function outwardAddress(): string {
  const addresses = Object.values(networkInterfaces()).flatMap((list) => list ?? [])
  return addresses.find(({ family, internal }) => family === 'IPv4' && !internal)?.address ?? '127.0.0.1'
}

/** @param listeners As bound, so with real ports in place of 0. */
export function identityOf(listeners: readonly Listener[], advertised: Advertised): WorkerIdentity {
  const listener = listeners.find(({ protocol }) => protocol === (advertised.protocol ?? 'http')) ?? listeners[0]
  if (listener === undefined) throw new Error('A worker needs a listener')
  const host = advertised.host ?? (['', '0.0.0.0', '::'].includes(listener.host) ? outwardAddress() : listener.host)
  const id = `${isIPv6(host) ? `[${host}]` : host}:${advertised.port ?? listener.port}`
  return { id, url: `${advertised.protocol ?? listener.protocol}://${id}` }
}
