/** `host:port`, with an IPv6 host in brackets. */
export type Address = string

const ADDRESS = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?$/i

export function addressOf({ host, port }: { readonly host: string; readonly port: number }): Address {
  return `${host.includes(':') ? `[${host}]` : host.toLowerCase()}:${port}`
}

/** Throws if the text is no address, or has no port and there is no default. */
export function parseAddress(text: string, defaultPort = 0): { host: string; port: number } {
  const [, bracketed, name, digits] = ADDRESS.exec(text) ?? []
  const [host, port] = [bracketed ?? name, Number(digits ?? defaultPort)]
  if (host === undefined || port < 1 || port > 65_535) throw new Error(`Expected host:port, not "${text}"`)
  return { host, port }
}
