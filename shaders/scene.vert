// Anything solid. It is lit here when FINE is 0, and in scene.frag otherwise.
#include "air.glsl"
#include "light.glsl"

uniform mat4 model;
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec4 paint;  // Colour, and surface.

#if FINE
out vec3 world, turned;
flat out vec4 painted;
#else
out vec3 shade;
#endif

void main() {
    vec4 placed = model * vec4(position, 1.0);
    gl_Position = camera * placed;
#if FINE
    world = placed.xyz;
    turned = mat3(model) * normal;
    painted = paint;
#else
    vec3 world = placed.xyz, facing = normalize(mat3(model) * normal);
    vec3 light = daylight(world, facing, 0.25) + firelight(world, facing, 1.0) + fill(world, facing);
    shade = exposed(fogged(paint.rgb * paint.rgb * (paint.a == 1.0 ? vec3(2.2) : light), world));
#endif
}
