import type { ResolveHook } from 'node:module'
import { extname } from 'node:path'

export const SDK_SPECIFIER = 'penstock/sdk'

const SDK_URL = new URL(`../../sdk/index${extname(import.meta.filename)}`, import.meta.url).href

/** Node's module hook. It never waits, so it serves as a synchronous hook too. */
export const resolve: ResolveHook = (specifier, context, nextResolve) =>
  nextResolve(specifier === SDK_SPECIFIER ? SDK_URL : specifier, context)
