#version 330 core
uniform vec4 box;  // Left, bottom, width and height, in clip space.
uniform int bars;
in float height;
out float level;
void main() {
    vec2 corner = vec2(gl_VertexID >> 1, gl_VertexID & 1);
    level = corner.y * max(height, 0.03);
    vec2 place = vec2((gl_InstanceID + 0.1 + 0.8 * corner.x) / bars, level);
    gl_Position = vec4(box.xy + place * box.zw, -1.0, 1.0);
}
