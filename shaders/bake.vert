// Lights the scenery's vertices once, shadows included, into a buffer that baked.vert draws from.
#include "air.glsl"
#include "light.glsl"
#include "surface.glsl"

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec4 paint;
out vec3 steady, flickering;

void main() {
    int surface = int(paint.a + 0.5);
    vec3 colour = surface == GROUND ? 0.9 * paint.rgb * ground(position.xz) : paint.rgb;
    colour *= colour;
    steady = colour * (surface == GLOW ? vec3(2.2) : daylight(position, normal, sunlit(position, normal, 0.3)));
    flickering = colour * firelight(position, normal, 1.0);
}
