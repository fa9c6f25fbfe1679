import { createRequire } from 'node:module'

/** This package's version. It is read by the package's own name, which works from the sources and from the build. */
export const VERSION = (createRequire(import.meta.url)('penstock/package.json') as { version: string }).version
