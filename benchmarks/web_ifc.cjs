// Read an IFC file with web-ifc, and print each physical element's entity, triangle count and volume by GlobalId.
// Usage: NODE_PATH=<folder>/node_modules node web_ifc.cjs MODEL.ifc, after `npm install web-ifc` in that folder.
const fs = require("fs");
const WebIFC = require("web-ifc");

function measure(api, model, placed) {
  const geometry = api.GetGeometry(model, placed.geometryExpressID);
  const vertices = api.GetVertexArray(geometry.GetVertexData(), geometry.GetVertexDataSize());
  const corners = api.GetIndexArray(geometry.GetIndexData(), geometry.GetIndexDataSize());
  const tripled = (a, b, c) =>
    a[0] * (b[1] * c[2] - b[2] * c[1]) - a[1] * (b[0] * c[2] - b[2] * c[0]) + a[2] * (b[0] * c[1] - b[1] * c[0]);
  let volume = 0;
  for (let i = 0; i < corners.length; i += 3) {
    volume += tripled(...[0, 1, 2].map((k) => vertices.subarray(6 * corners[i + k], 6 * corners[i + k] + 3))) / 6;
  }
  const scale = tripled(...[0, 4, 8].map((k) => placed.flatTransformation.slice(k, k + 3)));
  return [corners.length / 3, Math.abs(volume * scale)];
}

async function main() {
  const api = new WebIFC.IfcAPI();
  await api.Init();
  api.SetLogLevel(WebIFC.LogLevel.LOG_LEVEL_OFF);
  const model = api.OpenModel(fs.readFileSync(process.argv[2]), { CIRCLE_SEGMENTS: 48 });
  const found = {};
  api.StreamAllMeshes(model, (mesh) => {
    const line = api.GetLine(model, mesh.expressID);
    const element = { entity: api.GetNameFromTypeCode(line.type), name: line.Name?.value, triangles: 0, volume_m3: 0 };
    for (let i = 0; i < mesh.geometries.size(); i++) {
      const [triangles, volume] = measure(api, model, mesh.geometries.get(i));
      element.triangles += triangles;
      element.volume_m3 += volume;
    }
    if (element.triangles) found[line.GlobalId.value] = element;
  });
  console.log(JSON.stringify(found));
}

main();
