import { join } from 'node:path'
import axe from 'axe-core'
import { chromium, type BrowserContextOptions, type Page } from 'playwright-core'
import type { Test } from 'tap'
import { onPath, tool } from '../../dev/services/tools.ts'

const SIZES = { desk: { width: 1200, height: 800 }, phone: { width: 360, height: 740 } }
const VIEWS = [
  ['phone', 'dark'],
  ['phone', 'light'],
  ['desk', 'dark'],
  ['desk', 'light'],
] as const

/** A page in a real Chromium, and whatever it did that a page must not: throw, break its policy, or call elsewhere. */
export async function openPage(t: Test, origin: string, options: BrowserContextOptions = {}) {
  const program = 'chromium-headless-shell'
  const executablePath = await tool({ program, apt: [program, 'fonts-liberation'] }).catch(
    (error) => onPath('chromium') ?? onPath('google-chrome') ?? Promise.reject(error),
  )
  const browser = await chromium.launch({ executablePath })
  t.teardown(() => browser.close())
  const page = await browser.newPage({ viewport: SIZES.desk, ...options })
  page.setDefaultTimeout(60_000)
  const faults: string[] = []
  page.on('pageerror', (error) => faults.push(error.message))
  page.on('console', (message) => {
    if (message.type() === 'error' && !/^Failed to load resource/.test(message.text())) faults.push(message.text())
  })
  page.on('request', (request) => {
    if (!request.url().startsWith(`${origin}/`)) faults.push(`A request to ${request.url()}`)
  })
  return { page, faults }
}

/**
 * What is wrong with the page as it stands, on a desk and on a phone, in both themes: whatever axe finds, and sideways
 * scrolling. With SCREENSHOTS set to a folder, it leaves pictures there.
 */
export async function flawsOf(page: Page, name: string): Promise<string[]> {
  // The page's policy forbids script tags, and does not apply to what the browser's driver evaluates.
  if (!(await page.evaluate('"axe" in window'))) await page.evaluate(axe.source)
  const folder = process.env.SCREENSHOTS
  const flaws: string[] = []
  for (const [size, colorScheme] of folder ? VIEWS : [VIEWS[0], VIEWS[3]]) {
    await page.setViewportSize(SIZES[size])
    await page.emulateMedia({ colorScheme })
    const { violations } = await page.evaluate<axe.AxeResults>('axe.run({ resultTypes: ["violations"] })')
    const found = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`))
    const scrolling = await page.evaluate<string[]>(`[...document.querySelectorAll('html, dialog, .card, pre')]
      .filter((box) => box.scrollWidth > box.clientWidth + 1).map((box) => 'scrolls sideways: ' + box.outerHTML.slice(0, 80))`)
    flaws.push(...[...found, ...scrolling].map((flaw) => `${name}, ${size}, ${colorScheme}: ${flaw}`))
    const fullPage = (await page.locator('dialog').count()) === 0
    if (folder) await page.screenshot({ path: join(folder, `${name}-${size}-${colorScheme}.png`), fullPage })
  }
  return flaws
}
